// Six dilated 3x3 convs read one input, and their outputs are concatenated. The
// branches are independent, so why doesn't a stream for each make it faster?

#include <cstdint>
#include <string>

#include "common/harness/study.h"
#include "experiments/conv_branches/dilated_branches.h"
#include "experiments/conv_branches/stream_gain.h"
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
}

Presentation Present() {
  const std::string own = "serial,streams,serial_graph,branch_graph,fused";
  const std::string branched =
      "streams,branch_graph,cudnn_streams,cudnn_branch_graph";
  const std::string torch =
      "torch_serial,torch_streams,torch_graph,torch_compile,torch_stencil";
  Presentation shown;
  shown.panels = {
      {.title = "our kernels", .x = "batch", .where = own},
      {.title = "cuDNN",
       .x = "batch",
       .where =
           "cudnn_serial,cudnn_streams,cudnn_serial_graph,cudnn_branch_graph"},
      {.title = "PyTorch, and the fused kernel",
       .x = "batch",
       .where = torch + ",fused"},
      {.title = "against the same on one stream",
       .x = "batch",
       .y = "stream_gain",
       .where = branched}};
  for (const char* axis : {"side", "branches", "streams"}) {
    shown.panels.push_back({.title = "batch=50",
                            .x = axis,
                            .y = "stream_gain",
                            .where = branched + " batch=50"});
  }
  shown.columns = {"stream_gain"};
  const std::string pays =
      "Streams gain a tenth or more {pays_until streams batch=*}.";
  shown.finding = {
      "At batch 1000, six streams run at {speedup streams} the speed of one.",
      "One stream already takes {floor serial} the time of bare kernels with "
      "the same traffic, and is limited by {limit serial}.",
      pays,
      "What they hide is the gap between kernels and the half-empty card at "
      "each one's end, which a larger kernel makes a smaller share; their best "
      "is {best_speedup streams batch=*}.",
      "At batch 1 they give {speedup streams batch=1}, limited by {limit "
      "streams batch=1}.",
      "There a branched graph gives {speedup branch_graph batch=1}, but a "
      "serial graph already gives {speedup serial_graph batch=1}: only "
      "{stream_gain branch_graph batch=1} is parallelism.",
      "On cuDNN, whose kernels take {floor cudnn_serial} the floor's time at "
      "batch 1000, streams give {stream_gain cudnn_streams} there.",
      "The fused kernel, which reads the input once, gives {speedup fused} at "
      "batch 1000 and takes {floor fused} the time of its own floor.",
      "Its speed-up is {lead fused torch_serial} over torch_serial, and {lead "
      "fused " +
          torch + "} over PyTorch's best.",
      "At batch 1 it is {lead fused torch_graph batch=1} over torch_graph, and "
      "{lead fused " +
          torch + " batch=1} over the best."};
  shown.answers["Q4"] = {
      "Because one branch already keeps the card busy. On the device alone, at "
      "batch 1000, a stream per branch gives {speedup streams} with our "
      "kernel, which is limited by {limit serial}.",
      "On cuDNN, which is limited by {limit cudnn_serial}, it gives "
      "{stream_gain cudnn_streams}.",
      "Smaller kernels do overlap. " + pays,
      "For the smallest, launches are the limit, and a graph is the cure: at "
      "batch 1 streams give {speedup streams batch=1}, and the same branches "
      "as a graph {speedup branch_graph batch=1}.",
      "Eager PyTorch pays more for each launch, and on streams runs at {lead "
      "torch_streams torch_serial batch=100} its serial speed at batch 100.",
      "Fastest is one fused kernel (kernels/branch_conv.h), which moves fewer "
      "bytes, and gives {speedup fused}, in {time fused}.",
      "That is {lead fused torch_serial} the speed of the same convs in "
      "PyTorch, and {lead fused torch_stencil} that of the best way without "
      "CUDA C++: stencil in experiments/conv_branches/torch_peer.py."};
  shown.timelines = {"serial batch=1000", "streams batch=1000",
                     "fused batch=1000"};
  shown.headline = {"serial,streams,fused,torch_serial"};
  return shown;
}

STREAMLAB_STUDY({
    .name = "dilated",
    .question = "Does a stream per branch speed up six dilated convs?",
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
              {Preset::kQuick, {{"batch", {10, 100, 1000}}}},
              {Preset::kPaper, {{"batch", {3, 20, 50, 200, 500}}}},
              {Preset::kPaper,
               {{"batch", {50}}, {"side", {50, 100, 400, 800}}}},
              {Preset::kPaper, {{"batch", {50}}, {"branches", {1, 2, 12, 16}}}},
              {Preset::kPaper, {{"batch", {50}}, {"streams", {2, 3}}}}},
    .define = Define,
    .presentation = Present(),
});

}  // namespace
}  // namespace streamlab
