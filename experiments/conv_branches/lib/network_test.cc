#include "experiments/conv_branches/lib/network.h"

#include <cstdint>
#include <random>
#include <string>
#include <vector>

#include "common/harness/define/definition.h"
#include "common/schedule/evaluator.h"
#include "common/testing/planted_faults.h"
#include "common/testing/support.h"
#include "experiments/conv_branches/lib/network_schedules.h"

namespace streamlab {
namespace {

Network RandomNetwork(int seed) {
  std::mt19937 random(seed);
  const auto up_to = [&](int most) -> int64_t {
    return 1 + static_cast<int>(random() % most);
  };
  const Layout layout = seed % 2 == 0 ? Layout::kNchw : Layout::kNhwc;
  Network network;
  const TensorShape shared = {up_to(4), 24, 30 + up_to(30), 30 + up_to(30)};
  for (int b = 0; b < 4; ++b) {
    Network::Branch& branch = network.branches.emplace_back();
    branch.has_own_input = b == 0;
    TensorShape in = b == 0 ? TensorShape{1, 12, 40, 33} : shared;
    for (int i = 0; i < 3; ++i) {
      Layer layer = {.in = in, .out_channels = 12 * up_to(3), .layout = layout};
      if (b < 2 || i > 0) {  // The other first layers can merge.
        layer.kernel = {up_to(3), up_to(3)};
        layer.stride = {up_to(2), up_to(3)};
        layer.padding = {up_to(2) - 1, up_to(3) - 1};
        layer.dilation = {up_to(2), 1};
        layer.groups = up_to(4);
        layer.bias = up_to(2) == 1;
      }
      branch.layers.push_back(layer);
      in = layer.out();
    }
  }
  return network;
}

Schedule ScheduleOf(const Network& network,
                    const std::string& variant = "serial") {
  static const Network* current;
  current = &network;
  const Study study = {.baseline = "serial", .define = [](Point& point) {
                         AddNetworkVariants(point, *current);
                       }};
  return PointDefinition::Of(study, {}).variant(variant).MakeSchedule();
}

TEST(Network, ShrinksOnlyPixelsAndChannels) {
  for (int seed = 0; seed < 200; ++seed) {
    const Network network = RandomNetwork(seed);
    const Network small = network.Shrunk();
    EXPECT_EQ(small.MergeGroups(), network.MergeGroups()) << seed;
    for (size_t b = 0; b < small.branches.size(); ++b) {
      for (size_t i = 0; Layer layer : small.branches[b].layers) {
        const Layer& real = network.branches[b].layers[i++];
        EXPECT_GT(layer.out().count(), 0) << seed;
        EXPECT_LE(layer.in.count(), real.in.count()) << seed;
        EXPECT_EQ(layer.in.c % layer.groups + layer.out_channels % layer.groups,
                  0);
        layer.in = real.in;
        layer.out_channels = real.out_channels;
        EXPECT_TRUE(layer == real) << seed;
      }
    }
  }
}

TEST(Network, GivesTheSameResultsMergedInEitherLayout) {
  for (int seed = 0; seed < 6; ++seed) {
    const Network network = RandomNetwork(seed).Shrunk();
    const Evaluation serial = Evaluation::Of(ScheduleOf(network), 1).value();
    const Schedule schedule = ScheduleOf(network, "merged");
    const Evaluation merged = Evaluation::Of(schedule, 1).value();
    for (const Buffer& output : OutputsOf(schedule)) {
      EXPECT_OK(serial.Compare(output, merged.values(output.name))) << seed;
    }
  }
}

TEST(Network, NoticesADroppedBiasOrSliceInEveryPrecision) {
  for (const Precision precision :
       {Precision::kFloat32, Precision::kTf32, Precision::kFloat16,
        Precision::kBfloat16}) {
    const Schedule conv = ScheduleOf({{{{{.in = {1, 512, 6, 6},
                                          .kernel = {3, 3},
                                          .precision = precision,
                                          .out_channels = 16}}}}});
    EXPECT_TRUE(NoticesZeros(conv, "bias1.1"));
    EXPECT_TRUE(NoticesZeros(conv, "input", 16));
    const Network::Branch dot = {
        {{.in = {1, 1 << 18, 1, 1}, .precision = precision, .linear = true}}};
    const Schedule dots = ScheduleOf({std::vector(10, dot)});
    EXPECT_TRUE(NoticesZeros(dots, "bias1.1"));
    EXPECT_TRUE(NoticesZeros(dots, "input", 16));
  }
}

TEST(Studies, NoticeADroppedBiasOrSlice) {
  const auto reference = [](const char* study, const Params& params) {
    return PointDefinition::Of(FindStudy(study), params).reference();
  };
  const Schedule dilated =
      reference("dilated",
                {{"batch", 1}, {"side", 200}, {"branches", 6}, {"streams", 6}});
  EXPECT_TRUE(NoticesZeros(dilated, "bias", 6));
  EXPECT_TRUE(NoticesZeros(dilated, "weights", 54));
  const Schedule inception =
      reference("blocks", {{"block", "inception"}, {"batch", 1}});
  EXPECT_TRUE(NoticesZeros(inception, "bias3.5"));
  EXPECT_TRUE(NoticesZeros(inception, "weights3.5", 3072));
}

}  // namespace
}  // namespace streamlab
