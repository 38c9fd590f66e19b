#include "experiments/stream_overlap/lib/prediction.h"

#include <cmath>
#include <numeric>
#include <vector>

#include "common/base/status_macros.h"
#include "common/model/fit.h"
#include "common/results/statistics.h"

namespace streamlab {

absl::StatusOr<double> PredictKernelMs(const RoundTrip& job,
                                       const PipelineModel& model,
                                       absl::Span<const Case> calibration) {
  // A cost for each byte, and for the chain another for each round on it.
  const auto counts = [&](double bytes, double rounds) {
    return job.sincos ? std::vector{bytes} : std::vector{bytes, bytes * rounds};
  };
  std::vector<Equation> equations;
  for (const Calibrated& timed :
       CalibrationOf(calibration, job.sincos ? "sincos" : "chain")) {
    equations.push_back({counts(timed.pieces * timed.piece_bytes, timed.rounds),
                         timed.ms - model.fixed_ms});
  }
  ASSIGN_OR_RETURN(const std::vector<double> costs, FitCosts(equations));
  return std::inner_product(costs.begin(), costs.end(),
                            counts(job.bytes(), job.repeats).begin(), 0.0);
}

void AddPrediction(const PipelineModel& model, const PipelineJob& job,
                   Case& result) {
  const auto error = [&](double ms) {
    return std::abs(ms / Median(result.samples_ms) - 1);
  };
  Metrics& metrics = result.metrics;
  metrics["predicted_ms"] = model.PredictMs(job);
  metrics["model_error_fraction"] = error(metrics["predicted_ms"]);
  metrics["formula_ms"] = model.FormulaMs(job);
  metrics["formula_error_fraction"] = error(metrics["formula_ms"]);
}

void PredictRoundTrip(const RoundTrip& job, const Outcome& outcome) {
  const absl::StatusOr<PipelineModel> model =
      FitPipelineModel(outcome.calibration);
  if (!model.ok()) return;
  const absl::StatusOr<double> kernel_ms =
      PredictKernelMs(job, *model, outcome.calibration);
  if (!kernel_ms.ok()) return;
  for (Case* result : outcome.cases) {
    const int64_t chunks = result->id.variant == "serial" ? 1 : job.chunks;
    AddPrediction(*model,
                  {.up_bytes = job.bytes(),
                   .down_bytes = job.bytes(),
                   .kernel_ms = *kernel_ms,
                   .chunks = chunks,
                   .depth = chunks,
                   .breadth_first = result->id.variant == "breadth_first"},
                  *result);
  }
}

void PredictPipeline(const PipelineJob& job, const Outcome& outcome) {
  const absl::StatusOr<PipelineModel> model =
      FitPipelineModel(outcome.calibration);
  if (!model.ok()) return;
  const PipelineJob serial = {job.up_bytes, job.down_bytes, job.kernel_ms};
  for (Case* result : outcome.cases) {
    AddPrediction(*model, result->id.variant == "serial" ? serial : job,
                  *result);
  }
}

}  // namespace streamlab
