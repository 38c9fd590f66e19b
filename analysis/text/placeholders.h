// The value of one placeholder in one run. Errors are NotFound if the data is
// missing, InvalidArgument if the placeholder doesn't fit the study, and one
// for which RestsOnOverload holds if a number would come from an overloaded
// case.

#ifndef STREAMLAB_ANALYSIS_TEXT_PLACEHOLDERS_H_
#define STREAMLAB_ANALYSIS_TEXT_PLACEHOLDERS_H_

#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "analysis/judge/study_results.h"
#include "common/presentation/sentence.h"

namespace streamlab::analysis {

bool RestsOnOverload(const absl::Status& status);

// Returns the time, speed-up, floor ratio or metric of one case, divided by
// `over`.
absl::StatusOr<double> NumberOf(const StudyResults& study, const Source& source,
                                const Placeholder& value,
                                const std::optional<Placeholder>& over = {});

// Returns the same number, with an interval if its operands have one.
absl::StatusOr<Estimate> EstimateOf(
    const StudyResults& study, const Source& source, const Placeholder& value,
    const std::optional<Placeholder>& over = {});

// Returns the cases that a placeholder selects, with the baselines of their
// speed-ups.
Rows CasesOf(const StudyResults& study, const Source& source,
             const Placeholder& placeholder);

// Returns what disturbed the cases that its value rests on, or "" if nothing
// did. No disturbance changes a label.
std::string DisturbanceOf(const StudyResults& study, const Source& source,
                          const Placeholder& placeholder);

// Returns its value as it stands in a sentence, where "(overloaded)" takes the
// place of a number.
absl::StatusOr<std::string> TextOf(const StudyResults& study,
                                   const Source& source,
                                   const Placeholder& placeholder);

}  // namespace streamlab::analysis

#endif  // STREAMLAB_ANALYSIS_TEXT_PLACEHOLDERS_H_
