#include "experiments/stream_overlap/prediction.h"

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

}  // namespace streamlab
