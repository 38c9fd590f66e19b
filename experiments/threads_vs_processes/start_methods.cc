// Which ways to start a child process leave it able to use CUDA, and how long
// until its first kernel has run?

#include <cstdint>

#include "common/cuda/device.h"
#include "common/harness/study.h"
#include "experiments/threads_vs_processes/children.h"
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

PlainJob StartChild(Family family, const NamedBuffers& buffers) {
  family.device = CurrentDevice();
  return [buffers, parent = Parent::Start(family)](PlainRun& run) mutable {
    if (!parent.ok()) return run.Require(parent.status());
    run.Require(parent->RunChild({buffers.at("x"), kCount}, buffers.at("y")));
    run.StopClock();
    run.Require(parent->Reap());
  };
}

void Define(Point& point) {
  using enum ParentState;
  using enum StartMethod;
  const auto add = [&](const char* name, const Family& family) -> Variant& {
    return point.AddPlain(name, StartChild, family)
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

Presentation Present() {
  Presentation shown;
  shown.finding = {
      "A child has run its first kernel after {time exec} by exec, {time "
      "fork_server} through a fork server, and {time fork_before_cuda} by a "
      "fork before CUDA starts.",
      "A fork after a context exists fails. {error fork_after_context}.",
      "The notes under the table have the other failures, among them a fork "
      "after only counting devices.",
      "The parent's stream is of no use to a child, even after an exec. {error "
      "stream_after_exec}."};
  shown.answers["Q1"] = {
      "Start the workers by exec (Python's spawn), and make each stream in its "
      "worker, as InProcesses does in "
      "experiments/threads_vs_processes/torch_training.py. In C++ a worker "
      "runs its first kernel after {time exec}.",
      "A stream made in the parent is only an address there, and using it "
      "fails. {error stream_after_exec}."};
  shown.answers["Q2"] = {
      "Spawn and a fork server both work, and reach a first kernel in {time "
      "exec} and {time fork_server}.",
      "Fork works only before the first CUDA call; even counting devices "
      "spoils it. {error fork_after_count}."};
  return shown;
}

STREAMLAB_STUDY({
    .name = "start_methods",
    .question = "Which ways to start a process work with CUDA, and when?",
    .baseline = "exec",
    .axes = {{.name = "methods",
              .choices = {"all", "main"},
              .quick = {"main"},
              .paper = {"all"}}},
    .define = Define,
    .presentation = Present(),
});

}  // namespace
}  // namespace streamlab
