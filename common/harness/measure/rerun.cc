#include "common/harness/measure/rerun.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/log/check.h"
#include "common/base/clock.h"
#include "common/base/status_macros.h"
#include "common/cuda/device.h"
#include "common/harness/measure/trial/memory.h"
#include "common/harness/measure/trial/worker_trial.h"

namespace streamlab {
namespace {

constexpr double kShortTraceMs = 500;

absl::StatusOr<Trace> TraceOnce(Trial& trial, double estimate_ms) {
  RETURN_IF_ERROR(trial.TakeTrace().status());  // Drops what came so far.
  // After that, the first launch stalls for most of a millisecond while CUPTI
  // makes buffers. So a short case runs twice, and only the second counts.
  const bool twice = estimate_ms < kShortTraceMs;
  if (twice) RETURN_IF_ERROR(trial.Run().status());
  const int64_t origin_ns = TraceClockNs();
  const double origin_ms = NowMs();
  ASSIGN_OR_RETURN(const Sample sample, trial.Run());
  const int64_t finished_ns = TraceClockNs();
  ASSIGN_OR_RETURN(Trace trace, trial.TakeTrace());

  const double start_ms =
      std::ranges::min(sample, {}, &Timing::start_ms).start_ms - origin_ms;
  trace.step = {origin_ns + std::llround(start_ms * 1e6),
                origin_ns + std::llround((start_ms + WallMs(sample)) * 1e6)};
  for (Timeline& process : trace.processes) {
    std::erase_if(process.calls, [&](const HostCall& call) {
      return call.start_ns < origin_ns || call.start_ns > finished_ns;
    });
    // By count, since the card's clock is not exactly the host's.
    std::vector<DeviceOperation>& all = process.operations;
    if (twice) all.erase(all.begin(), all.begin() + std::ssize(all) / 2);
  }
  return trace;
}

}  // namespace

absl::StatusOr<Trace> TraceCase(const TraceTask& task, const Options& options) {
  RETURN_IF_ERROR(StartTracing());
  const Study& study = FindStudy(task.id.study);
  const PointDefinition point = PointDefinition::Of(study, task.id.params);
  const VariantDefinition& variant = point.variant(task.id.variant);
  RETURN_IF_ERROR(OpenDevice(options.device));
  Memory memory(Processor::kGpu, options.seed);
  ASSIGN_OR_RETURN(const std::unique_ptr<Trial> trial,
                   MakeTrial(study, point, variant, options, task.gpu, memory));
  ASSIGN_OR_RETURN(const Sample warm_up, trial->Run());
  return TraceOnce(*trial, WallMs(warm_up));
}

absl::StatusOr<std::vector<Trace>> TraceInNewProcess(const CaseId& id,
                                                     int executions) {
  const Study& study = FindStudy(id.study);
  const PointDefinition point = PointDefinition::Of(study, id.params);
  VariantDefinition variant = point.variant(id.variant);
  CHECK(variant.on_gpu() && !variant.workers);
  variant.workers = {
      .kind = WorkerKind::kProcesses, .count = 1, .traced = true};
  RETURN_IF_ERROR(CanRunSeveralProcesses(CurrentMachine()));
  const Options options = {.device = CurrentDevice()};
  Memory memory(Processor::kGpu, options.seed);
  ASSIGN_OR_RETURN(
      const std::unique_ptr<Trial> trial,
      MakeTrial(study, point, variant, options, GpuFacts(), memory));
  ASSIGN_OR_RETURN(const Sample warm_up, trial->Run());
  std::vector<Trace> traces(executions);
  for (Trace& trace : traces) {
    ASSIGN_OR_RETURN(trace, TraceOnce(*trial, WallMs(warm_up)));
  }
  return traces;
}

}  // namespace streamlab
