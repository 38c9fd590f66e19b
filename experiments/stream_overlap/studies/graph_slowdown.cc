// Do a few eager launches on a second stream slow a process's graphs? Each
// variant has a fresh process, which times its graph just before and just after
// them, while no other process uses the card.

#include <cuda_runtime_api.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "common/base/clock.h"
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
constexpr int kTimings = 21;  // Before the history, and again after it.

// Every process starts with this many launches on its main stream, which so has
// most of the work.
constexpr int64_t kFirstLaunches = 200;
constexpr int64_t kLaterLaunches = 1000;

// Points with fewer launches only show the threshold, in two processes each.
constexpr int64_t kLaunchesForAllVariants = 16;

// What a process does between its graph's two timings.
enum class History {
  kUntouched,
  kSecondStream,
  kMainStream,
  kCaptured,
  kSecondThenMain,
  kGraphOnSecond,
};

// The harness fills, poisons and reads device buffers on the default stream,
// which would be a second stream. These are on the host, so it uses none.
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
  GraphWithHistory(int64_t branches, History history, int64_t launches,
                   const NamedBuffers& buffers)
      : bytes_(branches * kBranchFloats * int64_t{sizeof(float)}),
        x_(AllocateDevice(bytes_).value()),
        y_(AllocateDevice(bytes_).value()),
        scratch_(AllocateDevice(bytes_).value()),
        result_(buffers.at("y")) {
    CUDA_CHECK(cudaMemcpyAsync(x_.get(), buffers.at("x"), bytes_,
                               cudaMemcpyHostToDevice, main_.get()));
    LaunchAndWait(kFirstLaunches, main_.get());
    graph_ = CaptureGraph(main_.get(), [&] { IssueBranches(branches); });
    before_ms_ = TimeNode();
    Apply(history, launches);
    after_ms_ = TimeNode();
  }

  void Run(PlainRun& run) {
    Replay(1);  // The card comes from another variant's process.
    run.StartClock();
    Replay(kReplays);
    run.StopClock();
    run.Report("node_before_ms", before_ms_);
    run.Report("node_after_ms", after_ms_);
    run.Report("slowdown", after_ms_ / before_ms_);
    CUDA_CHECK(cudaMemcpyAsync(result_, y_.get(), bytes_,
                               cudaMemcpyDeviceToHost, main_.get()));
    CUDA_CHECK(cudaStreamSynchronize(main_.get()));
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
    CUDA_CHECK(cudaStreamSynchronize(stream));
  }

  // The first branch is on the main stream, which the others leave and rejoin.
  void IssueBranches(int64_t branches) {
    const Event fork = MakeEvent();
    const Event join = MakeEvent();
    CUDA_CHECK(cudaEventRecord(fork.get(), main_.get()));
    for (int64_t branch = 0; branch < branches; ++branch) {
      cudaStream_t stream = main_.get();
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
        CUDA_CHECK(cudaStreamWaitEvent(main_.get(), join.get()));
      }
    }
  }

  void Apply(History history, int64_t launches) {
    switch (history) {
      case History::kUntouched:
        break;
      case History::kSecondStream:
        LaunchAndWait(launches, second_.get());
        break;
      case History::kMainStream:
        LaunchAndWait(launches, main_.get());
        break;
      case History::kCaptured:
        never_run_ = CaptureGraph(second_.get(),
                                  [&] { Launch(launches, second_.get()); });
        break;
      case History::kSecondThenMain:
        LaunchAndWait(launches, second_.get());
        LaunchAndWait(kLaterLaunches, main_.get());
        break;
      case History::kGraphOnSecond:
        graph_stream_ = second_.get();
        Replay(launches);
        break;
    }
  }

  // Returns the median time of one node.
  double TimeNode() {
    std::vector<double> times_ms(kTimings);
    for (double& ms : times_ms) {
      const double start_ms = NowMs();
      Replay(kReplays);
      ms = NowMs() - start_ms;
    }
    return Median(times_ms) / static_cast<double>(kReplays * kNodes);
  }

  void Replay(int64_t count) {
    for (int64_t i = 0; i < count; ++i) {
      CUDA_CHECK(cudaGraphLaunch(graph_.get(), graph_stream_));
    }
    CUDA_CHECK(cudaStreamSynchronize(graph_stream_));
  }

  const int64_t bytes_;
  const DeviceBuffer x_;
  const DeviceBuffer y_;
  const DeviceBuffer scratch_;
  float* const result_;
  const Stream main_ = MakeStream();
  const Stream second_ = MakeStream();
  std::vector<Stream> branch_streams_;  // Only the capture uses these.
  cudaStream_t graph_stream_ = main_.get();
  GraphExec graph_;
  GraphExec never_run_;
  double before_ms_ = 0;
  double after_ms_ = 0;
};

PlainJob Replays(int64_t branches, History history, int64_t launches,
                 const NamedBuffers& buffers) {
  return [graph = std::make_unique<GraphWithHistory>(
              branches, history, launches, buffers)](PlainRun& run) {
    graph->Run(run);
  };
}

void AddNodeCosts(const Outcome& outcome) {
  for (Case* result : outcome.cases) {
    result->metrics["node_later_ms"] =
        Median(result->samples_ms) / static_cast<double>(kReplays * kNodes);
  }
}

void Define(Point& point) {
  const int64_t branches = point.Text("graph") == "chain" ? 1 : 4;
  const int64_t launches = point.Int("launches");
  const auto add = [&](const std::string& name, History history) {
    point
        .AddPlainWorkers(name, WorkerKind::kProcesses, 1,
                         std::bind_front(HostBuffers, branches),
                         std::bind_front(Replays, branches, history, launches))
        .Untraced();
  };
  point.SetReference(ScaledOnHost, branches);
  add("untouched", History::kUntouched);
  add("second_stream", History::kSecondStream);
  if (launches >= kLaunchesForAllVariants) {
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
             {.name = "launches", .min = 0, .max = kFirstLaunches / 2}},
    .grids = {{Preset::kSmoke, {{"graph", {"branches"}}, {"launches", {4}}}},
              {Preset::kQuick, {{"graph", {"chain"}}, {"launches", {16}}}},
              {Preset::kPaper,
               {{"graph", {"chain", "branches"}},
                {"launches", {0, 4, 5, 6, 7, 8, 12, 16}}}}},
    .define = Define,
});

}  // namespace
}  // namespace streamlab
