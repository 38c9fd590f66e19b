// Real networks have many channels, and run on cuDNN. Do their parallel
// branches gain from streams, and up to which batch size?

#include <string>

#include "common/base/data_files.h"
#include "common/harness/study.h"
#include "experiments/conv_branches/lib/cudnn_label.h"
#include "experiments/conv_branches/lib/network_file.h"
#include "experiments/conv_branches/lib/network_schedules.h"
#include "experiments/conv_branches/lib/stream_gain.h"

namespace streamlab {
namespace {

void Define(Point& point) {
  const std::string& block = point.Text("block");
  const Network network =
      ReadNetwork(
          FindDataFiles("/conv_branches/workloads/" + block + ".toml").at(0))
          ->WithBatch(point.Int("batch"))
          .value();
  AddNetworkVariants(point, network);
  if (block == "ios") {
    // Its branches are a then b, c, and d.
    AddStagedVariant(point, "greedy", network, {{0, 1, 2}, {0}});
    AddStagedVariant(point, "two_stages", network, {{0, 2}, {0, 1}});
  }
  point.AfterTiming(AddStreamGains);
  LabelWithCudnn(point, "");
}

STREAMLAB_STUDY({
    .name = "blocks",
    .baseline = "serial",
    .axes = {{.name = "block",
              .choices = {"ios", "inception", "aspp", "qkv"},
              .quick = {"ios"},
              .paper = {"ios", "inception", "aspp", "qkv"}},
             {.name = "batch",
              .max = 4096,
              .quick = {1},
              .paper = {1, 8, 32, 128}}},
    .sweep = Sweep::kMap,
    .define = Define,
});

}  // namespace
}  // namespace streamlab
