#include <cmath>
#include <cstdint>
#include <utility>

#include "kernels/kernel_testing.h"

namespace streamlab {
namespace {

TEST(LogSoftmaxReference, NormalisesEachRowWithoutOverflow) {
  EXPECT_THAT(RunReference(LogSoftmax(2, Sized(4), Sized(4)),
                           {{1000, 1000, 0, std::log(3.0f)}}),
              testing::Pointwise(testing::FloatNear(1e-6f),
                                 {std::log(0.5f), std::log(0.5f),
                                  std::log(0.25f), std::log(0.75f)}));
}

TEST(LogSoftmaxGpu, OddSizesAndABatchOver65535) {
  for (const auto& [rows, classes] :
       {std::pair<int64_t, int>(1, 1), {3, 37}, {70'001, 10}}) {
    const Range range = Sized(rows * classes);
    // The sum's relative error becomes the logarithm's absolute one. The rest
    // is for expf, logf and two subtractions of values below 8.
    EXPECT_TRUE(GpuMatchesReference(LogSoftmax(classes, range, range),
                                    {.tolerance = (classes + 16) * 0x1p-23}));
  }
}

}  // namespace
}  // namespace streamlab
