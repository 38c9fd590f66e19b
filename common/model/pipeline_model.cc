#include "common/model/pipeline_model.h"

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "absl/log/check.h"
#include "common/timeline/simulator.h"

namespace streamlab {
namespace {

float ToNs(double ms) { return static_cast<float>(ms * 1e6); }

// Returns the program that runs `job`. Chunk i is on stream i mod `depth`, so
// its upload follows the download that frees its buffer.
SimulatedProgram MakePipeline(const PipelineModel& model,
                              const PipelineJob& job) {
  using enum SimulatedTask::Kind;
  const auto chunks = static_cast<double>(job.chunks);
  const double up_bytes = job.up_bytes / chunks;
  const double down_bytes = job.down_bytes / chunks;
  // A copy that costs nothing still needs a length to be slowed from.
  constexpr double kShortestCopyMs = 1e-12;
  const double up_ms = std::max(kShortestCopyMs, model.upload.Ms(up_bytes));
  const double down_ms =
      std::max(kShortestCopyMs, model.download.Ms(down_bytes));
  // Each direction's rate is relative to its own while the other is busy.
  SimulatedProgram program = {
      .bus = {.up = std::max(1.0, model.two_way.Ms(up_bytes) / up_ms),
              .down = std::max(1.0, model.two_way.Ms(down_bytes) / down_ms),
              .both = 1}};

  const float handoff_ns = ToNs(model.handoff_ms);
  int32_t last_kernel = -1;
  const auto issue = [&](SimulatedTask::Kind kind, int64_t chunk) {
    SimulatedTask task = {
        .kind = kind,
        .stream = static_cast<int32_t>(chunk % job.depth),
        .host_ns = program.tasks.empty() ? 0 : ToNs(model.issue_ms)};
    if (kind == kKernel) {
      // Kernels fill the card, so each follows the last, with no gap.
      const auto index = static_cast<int32_t>(program.tasks.size());
      if (chunk > 0) program.waits.push_back({index, last_kernel});
      last_kernel = index;
      task.alone_ns = ToNs(job.kernel_ms / chunks);
    } else {
      task.gap_ns = handoff_ns;
      task.alone_ns = ToNs(kind == kUpload ? up_ms : down_ms);
    }
    program.tasks.push_back(task);
    // The gap between an upload and its kernel is a task of its own.
    if (kind == kUpload) {
      program.tasks.push_back({.stream = task.stream, .alone_ns = handoff_ns});
    }
  };
  // The host issues a group of chunks one stage at a time.
  const int64_t group = job.breadth_first ? job.chunks : 1;
  for (int64_t first = 0; first < job.chunks; first += group) {
    for (const SimulatedTask::Kind kind : {kUpload, kKernel, kDownload}) {
      for (int64_t chunk = first; chunk < first + group; ++chunk) {
        issue(kind, chunk);
      }
    }
  }
  return program;
}

}  // namespace

double PipelineModel::PredictMs(const PipelineJob& job) const {
  CHECK(job.chunks > 0 && job.depth > 0 &&
        std::isfinite(job.up_bytes + job.down_bytes + job.kernel_ms));
  CHECK(!job.breadth_first || job.depth >= job.chunks);
  return fixed_ms + Simulate(MakePipeline(*this, job)).end_ns / 1e6;
}

double PipelineModel::FormulaMs(const PipelineJob& job) const {
  const double up_ms = upload.Ms(job.up_bytes);
  const double down_ms = download.Ms(job.down_bytes);
  const double longest_ms = std::max({up_ms, job.kernel_ms, down_ms});
  return longest_ms + (up_ms + job.kernel_ms + down_ms - longest_ms) /
                          static_cast<double>(job.chunks);
}

}  // namespace streamlab
