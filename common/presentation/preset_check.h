// Finds the mistakes in a study's words before anything is measured.

#ifndef STREAMLAB_COMMON_PRESENTATION_PRESET_CHECK_H_
#define STREAMLAB_COMMON_PRESENTATION_PRESET_CHECK_H_

#include <string>
#include <vector>

#include "absl/types/span.h"
#include "common/presentation/questions.h"
#include "common/results/records.h"

namespace streamlab {

// Returns what is malformed or ambiguous, unknown variants, axes, metrics and
// questions, and selectors that match no case.
//
// `presets` holds the cases of each preset. If all are empty, as for a study of
// the user's own file, only what needs no cases is checked.
std::vector<std::string> CheckAgainstPresets(
    const StudyInfo& study, absl::Span<const std::vector<CaseId>> presets,
    absl::Span<const Question> questions);

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_PRESENTATION_PRESET_CHECK_H_
