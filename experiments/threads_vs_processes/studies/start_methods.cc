// Which ways to start a child process leave it able to use CUDA, and how long
// until its first kernel has run?

#include <cstdint>

#include "common/cuda/device.h"
#include "common/harness/study.h"
#include "experiments/threads_vs_processes/lib/children.h"
#include "kernels/kernels.h"

namespace streamlab {
namespace {

constexpr int64_t kCount = 1000;

Schedule Reference() {
  Schedule s;
  s.RunOnHost(Relu(s.Input("x", Space::kPageable, kCount),
                   s.Output("y", Space::kPageable, kCount)));

  return s;
}

PlainJob StartChild(StartConfig start, const NamedBuffers& buffers) {
  start.device = CurrentDevice();
  return [buffers, parent = Parent::Start(start)](PlainRun& run) mutable {
    if (!parent.ok()) return run.Require(parent.status());
    run.Require(parent->RunChild({buffers.at("x"), kCount}, buffers.at("y")));
    run.StopClock();
    run.Require(parent->Reap());
  };
}

void Define(Point& point) {
  using enum ParentState;
  using enum StartMethod;
  const auto add = [&](const char* name, const StartConfig& start) -> Variant& {
    return point.AddPlain(name, StartChild, start)
        .Untraced()
        .Needs(CheckMachine<CanRunSeveralProcesses>);
  };
  point.SetReference(Reference);
  add("exec", {kHasContext, kExec});
  add("fork_after_context", {kHasContext, kFork}).AsDemonstration();
  if (point.Text("methods") == "main") return;
  add("fork_before_cuda", {kUntouched, kFork});
  add("fork_server", {kHasContext, kForkServer});
  add("fork_after_count", {kCountedDevices, kFork}).AsDemonstration();
  add("stream_after_fork", {kHasContext, kFork, /*parents_stream=*/true})
      .AsDemonstration();
  add("stream_after_exec", {kHasContext, kExec, /*parents_stream=*/true})
      .AsDemonstration();
}

STREAMLAB_STUDY({
    .name = "start_methods",
    .baseline = "exec",
    .axes = {{.name = "methods",
              .choices = {"all", "main"},
              .quick = {"main"},
              .paper = {"all"}}},
    .define = Define,
});

}  // namespace
}  // namespace streamlab
