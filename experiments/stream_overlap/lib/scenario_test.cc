#include "experiments/stream_overlap/lib/scenario.h"

#include <bit>
#include <cstdint>
#include <vector>

#include "common/testing/support.h"

namespace streamlab {
namespace {

using ::testing::ElementsAre;

TEST(Scenario, ReadsStampsAcrossAWrapOfTheTimer) {
  std::vector<float> stamps;
  for (const uint32_t word : {5u, 1000u, 3000u, 7u, 0u - 1000u, 2000u}) {
    stamps.push_back(std::bit_cast<float>(word));
  }
  EXPECT_THAT(ReadBlocks({{"A"}, {"B"}}, stamps),
              ElementsAre(Block{5, "A", 2, 4}, Block{7, "B", 0, 3}));
}

TEST(Scenario, ShowsEveryKernelOnFewSms) {
  const std::vector<Block> blocks = {
      {0, "A"}, {1, "A"}, {2, "B"}, {1, "C"}, {3, "C"}};
  EXPECT_THAT(OnAFewSms(blocks, 1),
              ElementsAre(blocks[1], blocks[2], blocks[3]));
  EXPECT_THAT(OnAFewSms(blocks, 8), testing::SizeIs(4));
}

}  // namespace
}  // namespace streamlab
