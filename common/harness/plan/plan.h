// Decides which cases a command line asks for.

#ifndef STREAMLAB_COMMON_HARNESS_PLAN_PLAN_H_
#define STREAMLAB_COMMON_HARNESS_PLAN_PLAN_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/harness/define/definition.h"
#include "common/harness/protocol/messages.h"
#include "common/harness/protocol/options.h"
#include "common/results/records.h"

namespace streamlab {

// The study as its C++ declares it, with the axes that its points will have.
StudyInfo DescribeStudy(const std::string& experiment, const Study& study,
                        const Options& options);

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

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_HARNESS_PLAN_PLAN_H_
