// Chooses how to cut up a copy and compute job, by the model fitted to a run.

#ifndef STREAMLAB_ANALYSIS_COMMANDS_ADVISE_ADVICE_H_
#define STREAMLAB_ANALYSIS_COMMANDS_ADVISE_ADVICE_H_

#include <cmath>
#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "analysis/commands/advise/amounts.h"
#include "analysis/judge/study_results.h"
#include "common/model/pipeline_model.h"

namespace streamlab::analysis {

// What HowToMeasure's command can measure.
inline constexpr int64_t kMaxAdvisedChunks = 4096;
inline constexpr int64_t kMaxAdvisedDepth = 8;

// What the user has fixed.
struct Constraints {
  double budget_bytes = HUGE_VAL;
  std::optional<int64_t> chunks;
  std::optional<BusRates> bus;  // In place of the calibrated rates.
};

// The device memory of the chunks in flight, each with its input and output.
double DeviceBytes(const PipelineJob& job);

// `job` with its chunks and depth set. Of the settings that meet `given` and
// come within 1% of the fastest, it has the fewest chunks, and then the least
// depth.
absl::StatusOr<PipelineJob> BestSetting(const PipelineModel& model,
                                        PipelineJob job,
                                        const Constraints& given);

// The advice in words.
absl::StatusOr<std::string> Advise(const Source& source, const PipelineJob& job,
                                   const Constraints& given);

}  // namespace streamlab::analysis

#endif  // STREAMLAB_ANALYSIS_COMMANDS_ADVISE_ADVICE_H_
