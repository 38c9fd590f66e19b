#include "kernels/kernel_testing.h"

namespace streamlab {
namespace {

Kernel Layer(const LinearShape& s) {
  return Linear(s, Sized(s.batch * s.inputs),
                Sized(int64_t{s.outputs} * s.inputs), Sized(s.outputs),
                Sized(s.batch * s.outputs));
}

testing::AssertionResult Matches(const LinearShape& shape) {
  return GpuMatchesReference(
      Layer(shape), {.tolerance = RandomSumTolerance(shape.inputs + 1)});
}

TEST(LinearReference, MultipliesByTheTransposeAndAddsTheBias) {
  EXPECT_THAT(RunReference(Layer({.batch = 2, .inputs = 3, .outputs = 2}),
                           {{1, 2, 3, 4, 5, 6}, {1, 0, 0, 0, 1, 1}, {10, 20}}),
              testing::ElementsAre(11, 25, 14, 31));
}

TEST(LinearCheck, NoticesDroppedTerms) {
  EXPECT_TRUE(NoticesDroppedTerms(Layer({.inputs = 785, .outputs = 10}),
                                  RandomSumTolerance(786)));
}

TEST(LinearGpu, OddSizes) {
  EXPECT_TRUE(Matches({.batch = 1, .inputs = 1, .outputs = 1}));
  EXPECT_TRUE(Matches({.batch = 3, .inputs = 33, .outputs = 7}));
  EXPECT_TRUE(Matches({.batch = 2, .inputs = 785, .outputs = 10}));
}

TEST(LinearGpu, BatchOver65535) {
  EXPECT_TRUE(Matches({.batch = 70'001, .inputs = 5, .outputs = 3}));
}

TEST(LinearGpu, HugeInput) {
  EXPECT_TRUE(Matches({.batch = kHugeCount / 257 + 1, .inputs = 257}));
}

}  // namespace
}  // namespace streamlab
