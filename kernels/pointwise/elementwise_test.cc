#include <cmath>
#include <cstdint>
#include <set>
#include <vector>

#include "kernels/kernel_testing.h"

namespace streamlab {
namespace {

using ::testing::ElementsAre;

std::vector<float> Apply(Step step, int repeats,
                         const std::vector<float>& values) {
  const Range range = Sized(std::ssize(values));
  return RunReference(Elementwise(step, repeats, range, range), {values});
}

std::vector<float> RandomValues() {
  return RandomReads(Relu(Sized(5003), Sized(5003)), 0)[0];
}

TEST(ElementwiseReference, FusedChainIsTheSeparateSteps) {
  std::vector<float> separate = RandomValues();
  for (int round = 0; round < 2; ++round) {
    for (const Step step : {Step::kScale, Step::kShift, Step::kSqrt}) {
      separate = Apply(step, 1, separate);
    }
  }
  EXPECT_EQ(Apply(Step::kChainRound, 2, RandomValues()), separate);
}

TEST(ElementwiseReference, TheChainForgetsItsInput) {
  EXPECT_THAT(Apply(Step::kChainRound, 10, RandomValues()),
              testing::Each(testing::FloatNear(1.62972f, 2e-5f)));
}

TEST(ElementwiseReference, ScrambleForgetsNothing) {
  const std::vector<float> input = RandomValues();
  const std::vector<float> output = Apply(Step::kScramble, 30, input);
  EXPECT_EQ(std::set(output.begin(), output.end()).size(),
            std::set(input.begin(), input.end()).size());
  EXPECT_EQ(Apply(Step::kScramble, 1, Apply(Step::kScramble, 29, input)),
            output);
  EXPECT_THAT(Apply(Step::kScramble, 60, input),
              testing::Pointwise(testing::Ne(), output));
}

TEST(ElementwiseReference, ReluPassesNanOn) {
  EXPECT_THAT(Apply(Step::kRelu, 1, {-1, 2, NAN, 0, NAN}),
              ElementsAre(0, 2, testing::IsNan(), 0, testing::IsNan()));
}

TEST(ElementwiseGpu, EveryStepAtOddSizes) {
  for (const int64_t count : {1, 3, 4, 1025, 100'003}) {
    const Range range = Sized(count);
    EXPECT_TRUE(GpuMatchesReference(Relu(range, range)));
    EXPECT_TRUE(
        GpuMatchesReference(Elementwise(Step::kScramble, 30, range, range)));
    for (const Step step :
         {Step::kScale, Step::kShift, Step::kSqrt, Step::kChainRound}) {
      for (const int repeats : {1, 10}) {
        EXPECT_TRUE(GpuMatchesReference(
            Elementwise(step, repeats, range, range), {.low = 0}));
      }
    }
  }
}

TEST(ElementwiseGpu, Huge) {
  const Range range = Sized(kHugeCount + 6);
  EXPECT_TRUE(
      GpuMatchesReference(Elementwise(Step::kScramble, 1, range, range)));
}

}  // namespace
}  // namespace streamlab
