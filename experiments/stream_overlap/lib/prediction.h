// Puts the pipeline model's predictions beside measured cases.

#ifndef STREAMLAB_EXPERIMENTS_STREAM_OVERLAP_LIB_PREDICTION_H_
#define STREAMLAB_EXPERIMENTS_STREAM_OVERLAP_LIB_PREDICTION_H_

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "common/harness/point.h"
#include "common/model/pipeline_model.h"
#include "common/results/records.h"
#include "experiments/stream_overlap/lib/round_trip.h"

namespace streamlab {

// The time of the job's kernel in one launch, from the calibration alone.
absl::StatusOr<double> PredictKernelMs(const RoundTrip& job,
                                       const PipelineModel& model,
                                       absl::Span<const Case> calibration);

// Adds predicted_ms and van Werkhoven's formula_ms, each with its error.
void AddPrediction(const PipelineModel& model, const PipelineJob& job,
                   Case& result);

// For Point::AfterTiming. The variant "serial" is the job in one piece. Cases
// get no prediction if the calibration failed, which the run then shows.
void PredictRoundTrip(const RoundTrip& job, const Outcome& outcome);
void PredictPipeline(const PipelineJob& job, const Outcome& outcome);

}  // namespace streamlab

#endif  // STREAMLAB_EXPERIMENTS_STREAM_OVERLAP_LIB_PREDICTION_H_
