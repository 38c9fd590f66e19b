#include "common/timeline/occupancy.h"

#include "gtest/gtest.h"

namespace streamlab {
namespace {

// The blocks that one SM holds.
float SmBlocks(int threads, int registers, int shared_bytes,
               SmLimits card = {}) {
  return 1 /
         ShareOfCard({card.sm_count, threads, registers, shared_bytes}, card);
}

TEST(OccupancyTest, TheScarcestResourceCounts) {
  EXPECT_FLOAT_EQ(SmBlocks(256, 16, 0), 8);       // Threads.
  EXPECT_FLOAT_EQ(SmBlocks(256, 65, 0), 3);       // Registers.
  EXPECT_FLOAT_EQ(SmBlocks(64, 16, 100'000), 2);  // Shared memory.
  EXPECT_FLOAT_EQ(SmBlocks(32, 16, 0), 32);       // Blocks.
  EXPECT_FLOAT_EQ(SmBlocks(65, 16, 0), 21);       // Whole warps.
  EXPECT_FLOAT_EQ(SmBlocks(32, 16, 0, LimitsOfCapability(8, 6)), 16);
}

TEST(OccupancyTest, AShareIsAtMostOne) {
  EXPECT_EQ(ShareOfCard({1'000'000, 256, 32, 0}, {}), 1);
  EXPECT_EQ(ShareOfCard({132, 4096, 255, 1 << 20}, {}), 1);
  EXPECT_EQ(ShareOfCard({}, {}), 0);
}

}  // namespace
}  // namespace streamlab
