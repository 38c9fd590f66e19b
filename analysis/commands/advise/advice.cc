#include "analysis/commands/advise/advice.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "analysis/text/units.h"
#include "common/base/format.h"
#include "common/base/status_macros.h"
#include "common/diagnosis/cause.h"
#include "common/model/fit.h"

namespace streamlab::analysis {
namespace {

using diagnosis::Cause;

// `unbounded` is the best setting with no memory budget.
Cause LimitOf(const PipelineModel& model, const PipelineJob& best,
              const PipelineJob& unbounded) {
  if (model.PredictMs(best) > 1.05 * model.PredictMs(unbounded)) {
    return Cause::kMemoryBudget;
  }
  // The limit is whichever would save the most time if it cost nothing.
  PipelineModel free_bus = model;
  free_bus.upload.ms_per_byte = free_bus.download.ms_per_byte =
      free_bus.two_way.ms_per_byte = 0;
  PipelineModel free_calls = model;
  free_calls.upload.latency_ms = free_calls.download.latency_ms =
      free_calls.two_way.latency_ms = 0;
  free_calls.issue_ms = free_calls.handoff_ms = free_calls.fixed_ms = 0;
  PipelineJob free_kernel = best;
  free_kernel.kernel_ms = 0;
  return std::min(
             {std::pair(free_bus.PredictMs(best), Cause::kBus),
              std::pair(model.PredictMs(free_kernel), Cause::kSmsFull),
              std::pair(free_calls.PredictMs(best), Cause::kLaunches)},
             [](const auto& a, const auto& b) { return a.first < b.first; })
      .second;
}

std::string DescribeLimit(const PipelineModel& model, const PipelineJob& best,
                          const Constraints& given) {
  const PipelineJob unbounded =
      BestSetting(model, best, {.chunks = given.chunks}).value();
  const Cause cause = LimitOf(model, best, unbounded);
  // The job has one kernel, which the model takes to fill the SMs.
  if (cause == Cause::kSmsFull) return "the kernel";
  std::string text(ToPhrase(cause));
  if (cause == Cause::kLaunches) text += " and their latency";
  if (cause == Cause::kMemoryBudget) {
    absl::StrAppend(&text, " of ", FormatBytes(given.budget_bytes), "; with ",
                    FormatBytes(DeviceBytes(unbounded)), " it would take ",
                    FormatMs(model.PredictMs(unbounded)));
  }
  return text;
}

std::string Warnings(const PipelineModel& model, const PipelineJob& best) {
  std::string text;
  for (const auto& [direction, bytes] :
       {std::pair("upload", best.up_bytes), {"download", best.down_bytes}}) {
    const double piece = bytes / static_cast<double>(best.chunks);
    if (bytes == 0 ||
        (piece >= model.least_copy_bytes && piece <= model.most_copy_bytes)) {
      continue;
    }
    absl::StrAppend(&text, "  warning: each ", direction, ", of ",
                    FormatBytes(piece), ", is outside the calibrated range, ",
                    FormatBytes(model.least_copy_bytes),
                    std::isfinite(model.most_copy_bytes)
                        ? " to " + FormatBytes(model.most_copy_bytes)
                        : " and up",
                    "\n");
  }
  return text;
}

}  // namespace

double DeviceBytes(const PipelineJob& job) {
  const auto chunks = static_cast<double>(job.chunks);
  return static_cast<double>(job.depth) * (std::ceil(job.up_bytes / chunks) +
                                           std::ceil(job.down_bytes / chunks));
}

absl::StatusOr<PipelineJob> BestSetting(const PipelineModel& model,
                                        PipelineJob job,
                                        const Constraints& given) {
  std::vector<std::pair<double, PipelineJob>> fitting;
  const int64_t most_chunks = given.chunks.value_or(kMaxAdvisedChunks);
  // 1, 2, 3, 4, 6, 8, 12, 16, ...
  for (job.chunks = given.chunks.value_or(1); job.chunks <= most_chunks;
       job.chunks += std::max<int64_t>(
           1, static_cast<int64_t>(std::bit_floor<uint64_t>(job.chunks) / 2))) {
    for (job.depth = 1; job.depth <= std::min(job.chunks, kMaxAdvisedDepth) &&
                        DeviceBytes(job) <= given.budget_bytes;
         ++job.depth) {
      fitting.emplace_back(model.PredictMs(job), job);
    }
  }
  if (fitting.empty()) {
    job.chunks = most_chunks;
    job.depth = 1;
    return absl::InvalidArgumentError(
        absl::StrCat("the memory budget of ", FormatBytes(given.budget_bytes),
                     " is too small: even one of ", job.chunks,
                     " chunks needs ", FormatBytes(DeviceBytes(job))));
  }
  const double least_ms =
      std::ranges::min(fitting, {}, [](const auto& setting) {
        return setting.first;
      }).first;
  return std::ranges::find_if(fitting,
                              [&](const auto& setting) {
                                return setting.first <= 1.01 * least_ms;
                              })
      ->second;
}

absl::StatusOr<std::string> Advise(const Source& source, const PipelineJob& job,
                                   const Constraints& given) {
  absl::StatusOr<PipelineModel> model = FitPipelineModel(source.run.cases);
  if (!model.ok()) {
    return absl::FailedPreconditionError(absl::StrCat(
        "in the run on ", source.device, ", ", model.status().message(),
        "; on a GPU, get them with: ", kCalibrationCommand));
  }
  std::string bus;
  if (given.bus) {
    const auto [up, down, both] = *given.bus;
    model->upload.ms_per_byte = 1e-6 / up;
    model->download.ms_per_byte = 1e-6 / down;
    model->two_way.ms_per_byte = 1e-6 / both;
    model->most_copy_bytes = HUGE_VAL;  // A long copy's time is now given.
    bus = absl::StrCat("  bus                 ", up, " GB/s up, ", down,
                       " down, and ", both, " each way at once, as given\n");
  }
  ASSIGN_OR_RETURN(const PipelineJob best, BestSetting(*model, job, given));
  const double best_ms = model->PredictMs(best);
  const double serial_ms =
      model->PredictMs({job.up_bytes, job.down_bytes, job.kernel_ms});
  return absl::StrCat(
      "A prediction, not a measurement, from the model fitted on ",
      OneLine(source.device), ":\n", bus, "  chunks              ", best.chunks,
      "\n", "  depth               ", best.depth, " (",
      Count(best.depth, "stream"), ", and ", FormatBytes(DeviceBytes(best)),
      " of device memory)\n", "  predicted time      ", FormatMs(best_ms),
      ", against ", FormatMs(serial_ms), " in one piece\n",
      "  predicted speed-up  ", FormatRatio(serial_ms / best_ms), "\n",
      "  limited by          ", DescribeLimit(*model, best, given), "\n",
      Warnings(*model, best),
      "  It assumes pinned host memory, and a kernel whose time divides with "
      "its data.\n",
      HowToMeasure(best));
}

}  // namespace streamlab::analysis
