#include <cstdint>
#include <limits>

#include "kernels/kernel_testing.h"

namespace streamlab {
namespace {

Kernel SpinOf(const SpinShape& shape) {
  return Spin(shape, Sized(shape.blocks));
}

TEST(SpinReference, NumbersTheBlocks) {
  EXPECT_THAT(RunReference(SpinOf({.blocks = 3}), {}),
              testing::ElementsAre(0, 1, 2));
}

TEST(SpinGpu, RunsEveryBlockAtAnyFootprint) {
  EXPECT_TRUE(
      GpuMatchesReference(SpinOf({.blocks = 70'001, .block_threads = 33})));
  EXPECT_TRUE(GpuMatchesReference(SpinOf({.blocks = 301,
                                          .block_threads = 1024,
                                          .shared_bytes = 60'000,
                                          .nanoseconds = 20'000})));
}

TEST(SpinGpu, StampsStayInTheirRange) {
  EXPECT_TRUE(GpuMatchesReference(StampedSpin(
      {.blocks = 301, .nanoseconds = 1000}, Sized(301), Sized(903))));
}

TEST(SpinGpu, EndsEvenIfAskedToSpinForEver) {
  EXPECT_TRUE(GpuMatchesReference(
      SpinOf({.nanoseconds = std::numeric_limits<int64_t>::max()})));
}

}  // namespace
}  // namespace streamlab
