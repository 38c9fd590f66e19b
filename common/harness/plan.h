// Decides which cases a command line asks for.

#ifndef STREAMLAB_COMMON_HARNESS_PLAN_H_
#define STREAMLAB_COMMON_HARNESS_PLAN_H_

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/harness/options.h"
#include "common/harness/study.h"
#include "common/results/records.h"

namespace streamlab {

struct PlannedPoint {
  Params params;
  std::vector<std::string> variants;  // The baseline is always the first.
  std::vector<std::string> peers;
  Environment environment;
  std::string peer_job;
  bool uses_mps = false;
  std::vector<std::string> notices;
};

struct PlannedStudy {
  const Study* study = nullptr;
  std::vector<PlannedPoint> points;
};

// Selectors of cases, by "experiment/study".
using Selection = std::map<std::string, std::vector<std::string>>;

// The points of `study` at which the options select anything. An axis value
// that the study can't take is an error, unless the filters leave it out.
// With `only`, it is those cases of the paper preset, whatever the options'.
absl::StatusOr<std::vector<PlannedPoint>> PlanStudy(
    const std::string& experiment, const Study& study, const Options& options,
    const std::optional<Selection>& only = {});

// The same for all of this program's studies, in the order to run them, with
// the calibrations that they need.
absl::StatusOr<std::vector<PlannedStudy>> PlanExperiment(
    const std::string& experiment, const Options& options,
    const std::optional<Selection>& only = {});

// A case's name in Google Benchmark: "experiment/study/variant/axis:value".
std::string BenchmarkName(const CaseId& id);

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_HARNESS_PLAN_H_
