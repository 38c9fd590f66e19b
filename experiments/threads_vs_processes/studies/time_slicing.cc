// Workers that would all fit on the card each note when they make progress. Do
// processes take turns, how long is a turn, and what does a switch cost?

#include <cmath>
#include <cstdint>
#include <functional>
#include <string>

#include "common/base/clock.h"
#include "common/cuda/owners.h"
#include "common/harness/study.h"
#include "experiments/threads_vs_processes/lib/slices.h"

namespace streamlab {
namespace {

// A gap in the stamps counts as a pause from this long.
constexpr int64_t kComputePauseNs = 20'000;
constexpr int64_t kCopyPauseNs = 150'000;

constexpr int64_t kRunNs = 20'000'000;

// A download of 512 MiB, with a mark in each 256 KiB.
constexpr int64_t kMarks = 2048;
constexpr int64_t kMarkStride = 1 << 16;

// Each worker's input is `marks` stretches, and its output the last value of
// each.
struct Load {
  int64_t marks = 1;
  int64_t stride = 1;
  Space output = Space::kDevice;
};

Schedule Marks(const Load& load, int workers, int first) {
  Schedule s;
  const int64_t marks = workers * load.marks;
  const Range x = s.Input("x", Space::kDevice, marks * load.stride,
                          {.first = first * load.marks * load.stride});
  const Range y =
      s.Output("marks", load.output, marks, {.first = first * load.marks});
  s.RunOnHost({.name = "marks",
               .reads = {x},
               .writes = {y},
               .reference = [=](const KernelArguments& a) {
                 for (int64_t i = 0; i < marks; ++i) {
                   a.writes[0][i] = a.reads[0][(i + 1) * load.stride - 1];
                 }
               }});

  return s;
}

Schedule WorkerBuffers(const Load& load, int worker) {
  Schedule s = Marks(load, 1, worker);
  s.Scratch("landing", Space::kPinned, load.marks * load.stride);
  s.Scratch("progress", Space::kDevice, sizeof(Progress) / sizeof(float));
  return s;
}

PlainJob Compute(int workers, const NamedBuffers& buffers) {
  return [=, stream = MakeStream()](PlainRun& run) {
    auto* stamps = reinterpret_cast<Progress*>(buffers.at("progress"));
    LaunchStamper(kRunNs, kComputePauseNs, buffers.at("x"), buffers.at("marks"),
                  stamps, stream.get());
    CUDA_CHECK(cudaStreamSynchronize(stream.get()));
    run.StopClock();
    Progress progress;
    CUDA_CHECK(cudaMemcpyAsync(&progress, stamps, sizeof(progress),
                               cudaMemcpyDeviceToHost, stream.get()));
    CUDA_CHECK(cudaStreamSynchronize(stream.get()));
    ReportSlices(progress, workers, run);
  };
}

// The host watches the download arrive. A kernel that watched would itself be
// time-sliced.
PlainJob Download(int workers, const NamedBuffers& buffers) {
  return [=, stream = MakeStream()](PlainRun& run) {
    float* landing = buffers.at("landing");
    const auto mark = [&](int64_t i)->volatile float& {
      return landing[(i + 1) * kMarkStride - 1];
    };
    for (int64_t i = 0; i < kMarks; ++i) mark(i) = NAN;
    run.StartClock();
    CUDA_CHECK(cudaMemcpyAsync(landing, buffers.at("x"),
                               kMarks * kMarkStride * sizeof(float),
                               cudaMemcpyDeviceToHost, stream.get()));
    Progress progress = {};
    const double deadline_ms = NowMs() + 10e3;
    for (int64_t i = 0; i < kMarks; ++i) {
      while (std::isnan(mark(i)) && NowMs() < deadline_ms) {
      }
      progress.Stamp(std::llround(NowMs() * 1e6), kCopyPauseNs);
    }
    CUDA_CHECK(cudaStreamSynchronize(stream.get()));
    run.StopClock();
    for (int64_t i = 0; i < kMarks; ++i) buffers.at("marks")[i] = mark(i);
    ReportSlices(progress, workers, run);
  };
}

void Define(Point& point) {
  const auto workers = static_cast<int>(point.Int("workers"));
  const bool copies = point.Text("engine") == "copy";
  const Load load =
      copies ? Load{kMarks, kMarkStride, Space::kPageable} : Load();
  point.SetReference(Marks, load, workers, 0);
  for (const WorkerKind kind : {WorkerKind::kThreads, WorkerKind::kProcesses,
                                WorkerKind::kMpsClients}) {
    point
        .AddPlainWorkers(std::string(ToString(kind)), kind, workers,
                         std::bind_front(WorkerBuffers, load),
                         std::bind_front(copies ? Download : Compute, workers))
        .Untraced();
  }
}

STREAMLAB_STUDY({
    .name = "time_slicing",
    .baseline = "threads",
    .axes = {{.name = "engine",
              .choices = {"compute", "copy"},
              .centre = "compute"},
             {.name = "workers", .min = 2, .max = 16, .centre = 2}},
    .grids = {{Preset::kSmoke, {}},
              {Preset::kPaper,
               {{"engine", {"compute", "copy"}}, {"workers", {2, 4}}}}},
    .define = Define,
});

}  // namespace
}  // namespace streamlab
