#include "analysis/figures/panels.h"

#include <cstdint>
#include <string>
#include <vector>

#include "common/testing/support.h"

namespace streamlab::analysis {
namespace {

using ::testing::ElementsAre;

std::vector<std::string> LogLabels(const std::vector<int64_t>& numbers) {
  Scale scale = {.log = true};
  AddTicks({numbers.begin(), numbers.end()}, scale);
  std::vector<std::string> labels;
  labels.reserve(scale.ticks.size());
  for (const auto& [place, label] : scale.ticks) labels.push_back(label);
  return labels;
}

TEST(AddTicks, LeavesOutALabelThatWouldTouchTheLast) {
  EXPECT_THAT(LogLabels({1, 8, 10, 32}), ElementsAre("1", "8", "", "32"));
}

TEST(AddTicks, GivesLongerLabelsMoreRoom) {
  EXPECT_THAT(LogLabels({1, 500, 1000}), ElementsAre("1", "500", "1000"));
  EXPECT_THAT(LogLabels({192, 49152, 98304}), ElementsAre("192", "49152", ""));
}

}  // namespace
}  // namespace streamlab::analysis
