// Real networks have many channels, and run on cuDNN. Do their parallel
// branches gain from streams, and up to which batch size?

#include <string>

#include "absl/strings/str_replace.h"
#include "common/base/data_files.h"
#include "common/harness/study.h"
#include "experiments/conv_branches/network_file.h"
#include "experiments/conv_branches/network_schedules.h"
#include "experiments/conv_branches/stream_gain.h"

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
}

Presentation Present() {
  Presentation shown;
  shown.columns = {"stream_gain"};
  for (const std::string block : {"ios", "inception", "aspp", "qkv"}) {
    shown.panels.push_back({.title = block,
                            .x = "batch",
                            .y = "speedup",
                            .where = "block=" + block});
    shown.finding.push_back(absl::StrReplaceAll(
        "On $, a branched graph runs at {stream_gain branch_graph block=$ "
        "batch=1} the speed of a serial graph at batch 1, and at {stream_gain "
        "branch_graph block=$ batch=128} at batch 128, where one stream is "
        "limited by {limit serial block=$ batch=128}.",
        {{"$", block}}));
  }
  shown.finding.emplace_back(
      "On ios at batch 1, without graphs, the greedy stages give {speedup "
      "greedy block=ios batch=1}, the paper's two stages {speedup two_stages "
      "block=ios batch=1}, and plain streams {speedup streams block=ios "
      "batch=1}.");
  shown.finding.emplace_back(
      "On inception at batch 1, serial runs at {lead serial torch_serial "
      "block=inception batch=1} the speed of eager PyTorch, and serial_graph "
      "at "
      "{lead serial_graph torch_graph block=inception batch=1} that of its "
      "graph.");
  shown.timelines = {"serial_graph block=inception batch=1",
                     "branch_graph block=inception batch=1"};
  return shown;
}

STREAMLAB_STUDY({
    .name = "blocks",
    .question = "Do the branches of real blocks gain from streams?",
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
    .presentation = Present(),
});

}  // namespace
}  // namespace streamlab
