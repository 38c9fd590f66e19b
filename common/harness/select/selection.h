// The selection of the cases that a command line asks for.

#ifndef STREAMLAB_COMMON_HARNESS_SELECT_SELECTION_H_
#define STREAMLAB_COMMON_HARNESS_SELECT_SELECTION_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/harness/define/definition.h"
#include "common/harness/protocol/messages.h"
#include "common/harness/protocol/options.h"
#include "common/results/records.h"

namespace streamlab {

// Returns the study as its C++ declares it, with the axes that its points will
// have.
StudyInfo DescribeStudy(const std::string& experiment, const Study& study,
                        const Options& options);

// Returns the points of `study` at which the options select anything. An axis
// value that the study can't take is an error, unless the filters leave it out.
// With `only`, it selects those cases from the paper preset.
absl::StatusOr<std::vector<SelectedPoint>> SelectPoints(
    const std::string& experiment, const Study& study, const Options& options,
    const std::optional<Selection>& only = {});

// Does the same for all of this program's studies, in the order to run them,
// with the calibrations that they need.
absl::StatusOr<std::vector<SelectedStudy>> SelectStudies(
    const std::string& experiment, const Options& options,
    const std::optional<Selection>& only = {});

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_HARNESS_SELECT_SELECTION_H_
