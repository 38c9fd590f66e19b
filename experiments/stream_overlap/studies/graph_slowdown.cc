// Do a few eager launches on a second stream slow a process's graphs? Nothing
// is known to undo that, so each variant has a fresh process.

#include <cuda_runtime_api.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "common/cuda/check.h"
#include "common/cuda/owners.h"
#include "common/harness/study.h"
#include "common/results/statistics.h"
#include "experiments/stream_overlap/lib/short_scale.h"

namespace streamlab {
namespace {

constexpr int64_t kNodes = 400;  // More multiplications would overflow.
constexpr int64_t kBranchFloats = 256;
constexpr int kReplays = 10;  // In a sample, to spread the cost of its wait.

// Every process starts with this many launches on its main stream, which so has
// most of the work.
constexpr int64_t kFirstLaunches = 200;
constexpr int64_t kLaterLaunches = 1000;

// Other points only show whether the graph slows, in two processes each.
constexpr int64_t kLaunchesForAllVariants = 16;

// What a process does between its first launches and having its graph timed.
enum class History {
  kUntouched,
  kSecondStream,
  kMainStream,
  kCaptured,
  kSecondThenMain,
  kGraphOnSecond,
};

// What all the processes of a point have in common.
struct Setting {
  int64_t branches = 1;
  int64_t launches = 0;
  bool main_is_default =
      true;  // It is the legacy default stream, as in PyTorch.
  bool graph_is_first = false;  // It is made and run before the history.
};

// The harness fills, poisons and reads device buffers on the default stream,
// which would add to the history. These are on the host, so it uses none.
Schedule HostBuffers(int64_t branches, int /*worker*/) {
  Schedule s;
  s.Input("x", Space::kPinned, branches * kBranchFloats);
  s.Output("y", Space::kPinned, branches * kBranchFloats);
  return s;
}

Schedule ScaledOnHost(int64_t branches) {
  Schedule s;
  const Range x = s.Input("x", Space::kPinned, branches * kBranchFloats);
  const Range y = s.Output("y", Space::kPinned, x.count);
  s.RunOnHost({.name = "scale",
               .reads = {x},
               .writes = {y},
               .reference = [=](const KernelArguments& a) {
                 for (int64_t i = 0; i < x.count; ++i) {
                   float value = a.reads[0][i];
                   for (int64_t node = 0; node < kNodes / branches; ++node) {
                     value *= kShortScaleFactor;
                   }
                   a.writes[0][i] = value;
                 }
               }});
  return s;
}

// A graph of equal branches, in a process that has the given history.
class GraphWithHistory {
 public:
  GraphWithHistory(const Setting& setting, History history,
                   const NamedBuffers& buffers)
      : bytes_(setting.branches * kBranchFloats * int64_t{sizeof(float)}),
        x_(AllocateDevice(bytes_).value()),
        y_(AllocateDevice(bytes_).value()),
        scratch_(AllocateDevice(bytes_).value()),
        result_(buffers.at("y")),
        main_(setting.main_is_default ? cudaStreamLegacy : own_main_.get()) {
    CUDA_CHECK(cudaMemcpyAsync(x_.get(), buffers.at("x"), bytes_,
                               cudaMemcpyHostToDevice, main_));
    LaunchAndWait(kFirstLaunches, main_);
    if (setting.graph_is_first) MakeGraph(setting.branches);
    Apply(history, setting.launches);
    if (!setting.graph_is_first) MakeGraph(setting.branches);
    if (history == History::kGraphOnSecond) {
      graph_stream_ = second_.get();
      Replay(setting.launches);
    }
  }

  void Run(PlainRun& run) {
    Replay(1);  // The card comes from another variant's process.
    run.StartClock();
    Replay(kReplays);
    run.StopClock();
    CUDA_CHECK(cudaMemcpyAsync(result_, y_.get(), bytes_,
                               cudaMemcpyDeviceToHost, main_));
    CUDA_CHECK(cudaStreamSynchronize(main_));
  }

 private:
  // These write only the scratch buffer, so the result is the graph's alone.
  void Launch(int64_t count, cudaStream_t stream) {
    for (int64_t i = 0; i < count; ++i) {
      LaunchShortScale(x_.get(), scratch_.get(), kBranchFloats,
                       /*dependent=*/false, stream);
    }
  }

  void LaunchAndWait(int64_t count, cudaStream_t stream) {
    Launch(count, stream);
    CUDA_CHECK(cudaDeviceSynchronize());
  }

  void MakeGraph(int64_t branches) {
    graph_ = CaptureGraph(origin_.get(), [&] { IssueBranches(branches); });
    Replay(1);
  }

  // The first branch is on the origin, which the others leave and rejoin.
  void IssueBranches(int64_t branches) {
    const Event fork = MakeEvent();
    const Event join = MakeEvent();
    CUDA_CHECK(cudaEventRecord(fork.get(), origin_.get()));
    for (int64_t branch = 0; branch < branches; ++branch) {
      cudaStream_t stream = origin_.get();
      if (branch > 0) {
        stream = branch_streams_.emplace_back(MakeStream()).get();
        CUDA_CHECK(cudaStreamWaitEvent(stream, fork.get()));
      }
      const float* x = x_.get() + branch * kBranchFloats;
      float* y = y_.get() + branch * kBranchFloats;
      for (int64_t node = 0; node < kNodes / branches; ++node) {
        LaunchShortScale(node == 0 ? x : y, y, kBranchFloats,
                         /*dependent=*/false, stream);
      }
      if (branch > 0) {
        CUDA_CHECK(cudaEventRecord(join.get(), stream));
        CUDA_CHECK(cudaStreamWaitEvent(origin_.get(), join.get()));
      }
    }
  }

  void Apply(History history, int64_t launches) {
    switch (history) {
      case History::kUntouched:
      case History::kGraphOnSecond:
        break;
      case History::kSecondStream:
        LaunchAndWait(launches, second_.get());
        break;
      case History::kMainStream:
        LaunchAndWait(launches, main_);
        break;
      case History::kCaptured:
        never_run_ = CaptureGraph(second_.get(),
                                  [&] { Launch(launches, second_.get()); });
        break;
      case History::kSecondThenMain:
        LaunchAndWait(launches, second_.get());
        LaunchAndWait(kLaterLaunches, main_);
        break;
    }
  }

  void Replay(int64_t count) {
    for (int64_t i = 0; i < count; ++i) {
      CUDA_CHECK(cudaGraphLaunch(graph_.get(), graph_stream_));
    }
    CUDA_CHECK(cudaDeviceSynchronize());
  }

  const int64_t bytes_;
  const DeviceBuffer x_;
  const DeviceBuffer y_;
  const DeviceBuffer scratch_;
  float* const result_;
  const Stream own_main_ = MakeStream();
  cudaStream_t main_;
  const Stream second_ = MakeStream();
  // Only the capture uses these.
  const Stream origin_ = MakeStream();
  std::vector<Stream> branch_streams_;
  cudaStream_t graph_stream_ = main_;
  GraphExec graph_;
  GraphExec never_run_;
};

PlainJob Replays(const Setting& setting, History history,
                 const NamedBuffers& buffers) {
  return [graph = std::make_unique<GraphWithHistory>(
              setting, history, buffers)](PlainRun& run) { graph->Run(run); };
}

void AddNodeCosts(const Outcome& outcome) {
  for (Case* result : outcome.cases) {
    result->metrics["per_node_ms"] =
        Median(result->samples_ms) / static_cast<double>(kReplays * kNodes);
  }
}

void Define(Point& point) {
  const Setting setting = {.branches = point.Text("graph") == "chain" ? 1 : 4,
                           .launches = point.Int("launches"),
                           .main_is_default = point.Text("main") == "default",
                           .graph_is_first = point.Text("made") == "before"};
  const auto add = [&](const std::string& name, History history) {
    point
        .AddPlainWorkers(name, WorkerKind::kProcesses, 1,
                         std::bind_front(HostBuffers, setting.branches),
                         std::bind_front(Replays, setting, history))
        .Untraced();
  };
  point.SetReference(ScaledOnHost, setting.branches);
  add("untouched", History::kUntouched);
  add("second_stream", History::kSecondStream);
  if (setting.launches >= kLaunchesForAllVariants && setting.main_is_default &&
      !setting.graph_is_first) {
    add("main_stream", History::kMainStream);
    add("captured", History::kCaptured);
    add("second_then_main", History::kSecondThenMain);
    add("graph_on_second", History::kGraphOnSecond);
  }
  point.AfterTiming(AddNodeCosts);
}

STREAMLAB_STUDY({
    .name = "graph_slowdown",
    .baseline = "untouched",
    .axes = {{.name = "graph", .choices = {"chain", "branches"}},
             {.name = "launches", .min = 0, .max = kFirstLaunches / 2},
             {.name = "main", .choices = {"default", "own"}},
             {.name = "made", .choices = {"after", "before"}}},
    .grids = {{Preset::kSmoke,
               {{"graph", {"branches"}},
                {"launches", {4}},
                {"main", {"own"}},
                {"made", {"before"}}}},
              {Preset::kQuick,
               {{"graph", {"chain"}},
                {"launches", {16}},
                {"main", {"default"}},
                {"made", {"after"}}}},
              {Preset::kPaper,
               {{"graph", {"chain", "branches"}},
                {"launches", {0, 4, 5, 6, 7, 8, 16}},
                {"main", {"default"}},
                {"made", {"after"}}}},
              {Preset::kPaper,
               {{"graph", {"chain"}},
                {"launches", {16}},
                {"main", {"default", "own"}},
                {"made", {"after", "before"}}}}},
    .define = Define,
});

}  // namespace
}  // namespace streamlab
