// Six dilated 3x3 convs read one input, and their outputs are concatenated. The
// branches are independent, so why doesn't a stream for each make it faster?

#include <cstdint>
#include <string>

#include "common/harness/study.h"
#include "experiments/conv_branches/lib/cudnn_label.h"
#include "experiments/conv_branches/lib/dilated_branches.h"
#include "experiments/conv_branches/lib/stream_gain.h"
#include "kernels/cudnn.h"

namespace streamlab {
namespace {

void AddPeers(Point& point) {
  if (point.Int("branches") != 6 || point.Int("streams") != 6 ||
      point.Int("side") != 200) {
    return;
  }
  for (const char* name : {"torch_serial", "torch_streams", "torch_graph"}) {
    point.AddPeer(name);
  }
  // Compiling takes many seconds for each shape.
  if (point.Int("batch") != 1 && point.Int("batch") != 1000) return;
  for (const char* name : {"torch_compile", "torch_stencil"}) {
    point.AddPeer(name);
  }
}

void Define(Point& point) {
  const BranchConvShape shape = DilatedShape(
      point, point.Int("batch"), point.Int("side"), point.Int("branches"));
  const int64_t streams = point.Int("streams");
  const Floor& separate = AddBranchFloor(point, shape, shape.branches);
  const auto add = [&](const std::string& prefix, auto make,
                       absl::Status (*library)()) {
    point.Add(prefix + "serial", make, shape, 1)
        .WithFloor(separate)
        .Needs(library);
    point.Add(prefix + "streams", make, shape, streams)
        .WithFloor(separate)
        .Needs(library);
    point.Add(prefix + "serial_graph", make, shape, 1)
        .AsGraph()
        .WithFloor(separate)
        .Needs(library);
    point.Add(prefix + "branch_graph", make, shape, streams)
        .AsGraph()
        .WithFloor(separate)
        .Needs(library);
  };
  add("", Branched, nullptr);
  point.Add("fused", Fused, shape).WithFloor(AddBranchFloor(point, shape, 1));
  if (point.Int("batch") * point.Int("side") * point.Int("side") <=
      kMaxCudnnElements) {
    add("cudnn_", BranchedOnCudnn, FindCudnn);
  }
  AddPeers(point);
  point.AfterTiming(AddStreamGains);
  LabelWithCudnn(point, "cudnn_");
}

STREAMLAB_STUDY({
    .name = "dilated",
    .baseline = "serial",
    .axes = {{.name = "branches",
              .max = BranchConvShape::kMaxBranches,
              .centre = 6},
             {.name = "streams",
              .max = BranchConvShape::kMaxBranches,
              .centre = 6},
             {.name = "side", .max = 32768, .centre = 200},
             {.name = "batch", .max = 1'000'000, .centre = 1000}},
    .grids = {{Preset::kSmoke, {{"batch", {1}}}},
              {Preset::kQuick, {{"batch", {100, 1000}}}},
              {Preset::kPaper, {{"batch", {3, 10, 20, 50, 200, 500}}}},
              {Preset::kPaper,
               {{"batch", {50}}, {"side", {50, 100, 400, 800}}}},
              {Preset::kPaper, {{"batch", {50}}, {"branches", {1, 2, 12, 16}}}},
              {Preset::kPaper, {{"batch", {50}}, {"streams", {2, 3}}}}},
    .define = Define,
});

}  // namespace
}  // namespace streamlab
