#include <cmath>

#include "kernels/kernel_testing.h"

namespace streamlab {
namespace {

Kernel Pool(const MaxPoolShape& shape) {
  return MaxPool(shape, Sized(shape.input_count()),
                 Sized(shape.output_count()));
}

TEST(MaxPoolReference, DropsWhatIsLeftOver) {
  EXPECT_THAT(RunReference(Pool({.height = 3, .width = 5}),
                           {{-1, -2, 3, 4, 9, -5, -6, 8, 7, 9, 9, 9, 9, 9, 9}}),
              testing::ElementsAre(-1, 8));
}

TEST(MaxPoolReference, PassesNanOn) {
  EXPECT_THAT(RunReference(Pool({.planes = 2, .height = 2, .width = 2}),
                           {{1, 2, 3, NAN, NAN, 2, 3, 4}}),
              testing::Each(testing::IsNan()));
}

TEST(MaxPoolGpu, OddSizes) {
  for (const int window : {1, 2, 3, 7}) {
    EXPECT_TRUE(GpuMatchesReference(
        Pool({.planes = 5, .height = 23, .width = 31, .window = window})));
  }
}

TEST(MaxPoolGpu, BatchOver65535) {
  EXPECT_TRUE(
      GpuMatchesReference(Pool({.planes = 70'001, .height = 3, .width = 5})));
}

TEST(MaxPoolGpu, HugeInput) {
  EXPECT_TRUE(GpuMatchesReference(Pool({.planes = kHugeCount / 999 / 1001 + 2,
                                        .height = 999,
                                        .width = 1001,
                                        .window = 9})));
}

}  // namespace
}  // namespace streamlab
