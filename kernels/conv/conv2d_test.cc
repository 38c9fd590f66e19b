#include <cstdint>
#include <random>
#include <vector>

#include "kernels/kernel_testing.h"

namespace streamlab {
namespace {

Kernel Conv(const Conv2dShape& shape) {
  return Conv2d(shape, Sized(shape.input_count()), Sized(shape.weight_count()),
                Sized(shape.out_channels), Sized(shape.output_count()));
}

std::vector<Conv2dShape> RandomShapes(int count) {
  std::mt19937 random(1);
  const auto up_to = [&](int most) {
    return 1 + static_cast<int>(random() % most);
  };
  std::vector<Conv2dShape> shapes;
  while (std::ssize(shapes) < count) {
    const Conv2dShape shape = {.batch = up_to(3),
                               .in_channels = up_to(4),
                               .out_channels = up_to(8),
                               .height = up_to(13),
                               .width = up_to(17),
                               .kernel = up_to(5),
                               .stride = up_to(3),
                               .padding = up_to(9) - 1,
                               .dilation = up_to(4)};
    if (shape.output_count() > 0) shapes.push_back(shape);
  }
  return shapes;
}

// One output element, straight from the definition and in double.
double Definition(const Conv2dShape& s,
                  const std::vector<std::vector<float>>& reads, int64_t index) {
  const int64_t x = index % s.out_width();
  const int64_t y = index / s.out_width() % s.out_height();
  const int64_t plane = index / s.out_width() / s.out_height();
  const int64_t channel = plane % s.out_channels;
  double sum = reads[2][channel];
  for (int64_t tap = 0; tap < s.taps(); ++tap) {
    const int64_t column =
        x * s.stride - s.padding + tap % s.kernel * s.dilation;
    const int64_t row =
        y * s.stride - s.padding + tap / s.kernel % s.kernel * s.dilation;
    const int64_t source =
        plane / s.out_channels * s.in_channels + tap / s.kernel / s.kernel;
    if (row < 0 || row >= s.height || column < 0 || column >= s.width) continue;
    sum += double{reads[1][channel * s.taps() + tap]} *
           reads[0][(source * s.height + row) * s.width + column];
  }
  return sum;
}

TEST(Conv2dShape, SizesTheOutputAsPyTorchDoes) {
  EXPECT_EQ((Conv2dShape{.kernel = 7, .stride = 2, .padding = 3}.OutSide(224)),
            112);
  EXPECT_EQ((Conv2dShape{.padding = 32, .dilation = 32}.OutSide(5)), 5);
  EXPECT_EQ((Conv2dShape{.stride = 2}.OutSide(2)), 0);
}

TEST(Conv2dReference, FollowsTheDefinition) {
  for (const Conv2dShape& shape : RandomShapes(200)) {
    const std::vector<std::vector<float>> reads = RandomReads(Conv(shape));
    const std::vector<float> output = RunReference(Conv(shape), reads);
    for (int64_t i = 0; i < shape.output_count(); ++i) {
      ASSERT_NEAR(output[i], Definition(shape, reads, i),
                  RandomSumTolerance(shape.taps() + 1));
    }
  }
}

testing::AssertionResult Matches(const Conv2dShape& shape) {
  return GpuMatchesReference(
      Conv(shape), {.tolerance = RandomSumTolerance(shape.taps() + 1)});
}

TEST(Conv2dCheck, NoticesDroppedTerms) {
  const Conv2dShape shape = {.in_channels = 16, .height = 9, .width = 9};
  EXPECT_TRUE(
      NoticesDroppedTerms(Conv(shape), RandomSumTolerance(shape.taps() + 1)));
}

TEST(Conv2dGpu, RandomShapes) {
  for (const Conv2dShape& shape : RandomShapes(60)) EXPECT_TRUE(Matches(shape));
}

TEST(Conv2dGpu, OneChannel) {
  EXPECT_TRUE(Matches(
      {.batch = 3, .height = 37, .width = 44, .padding = 2, .dilation = 2}));
  EXPECT_TRUE(Matches(
      {.batch = 3, .height = 37, .width = 44, .padding = 1, .dilation = 2}));
}

TEST(Conv2dGpu, DilationLargerThanTheImage) {
  EXPECT_TRUE(Matches({.in_channels = 2,
                       .height = 5,
                       .width = 7,
                       .padding = 32,
                       .dilation = 32}));
}

TEST(Conv2dGpu, BatchOver65535) {
  EXPECT_TRUE(Matches({.batch = 70'001,
                       .out_channels = 2,
                       .height = 3,
                       .width = 5,
                       .padding = 1}));
}

TEST(Conv2dGpu, HugeInputAndOutput) {
  EXPECT_TRUE(Matches({.batch = kHugeCount / 999 / 1001 + 1,
                       .height = 999,
                       .width = 1001,
                       .kernel = 1}));
}

}  // namespace
}  // namespace streamlab
