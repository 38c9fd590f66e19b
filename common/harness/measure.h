// Takes one point through the method: check, allocate, warm, poison, run,
// verify, and only then time.

#ifndef STREAMLAB_COMMON_HARNESS_MEASURE_H_
#define STREAMLAB_COMMON_HARNESS_MEASURE_H_

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/cuda/ceilings.h"
#include "common/harness/options.h"
#include "common/harness/plan.h"
#include "common/harness/study.h"
#include "common/harness/worker_trial.h"
#include "common/results/records.h"

namespace streamlab {

struct PointRequest {
  std::string experiment;
  const Study* study = nullptr;
  PlannedPoint point;
  std::string no_gpu;  // Why the GPU's cases must be skipped, if they must.
  std::optional<Ceilings> ceilings;
  ContextSize context;
  std::vector<Case> calibration;  // See Study::calibrated_by.
  // Whether the baseline gets a control even if that takes long.
  bool insist_on_control = false;
  // Told which variant is about to run, or "" for none, so that a crash can be
  // laid at its door.
  std::function<void(const std::string& variant)> announce;
  // Called with what became of a worker that crashed or hung. It must end the
  // process: a hung thread would disturb whatever was timed next.
  std::function<void(const absl::Status&)> give_up;
};

struct PointResult {
  std::vector<Case> cases;
  std::map<std::string, std::string> benchmark_reports;  // By format.
};

PointResult MeasurePoint(const PointRequest& request, const Options& options);

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_HARNESS_MEASURE_H_
