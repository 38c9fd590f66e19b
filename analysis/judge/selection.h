// The rows that a selector names.

#ifndef STREAMLAB_ANALYSIS_JUDGE_SELECTION_H_
#define STREAMLAB_ANALYSIS_JUDGE_SELECTION_H_

#include "absl/status/statusor.h"
#include "analysis/judge/study_results.h"
#include "common/presentation/selector.h"

namespace streamlab::analysis {

// In table order, from every run unless `source` is given. It is an error if
// the selector is, or if it has an axis that the study lacks.
absl::StatusOr<Rows> Select(const StudyResults& study,
                            const absl::StatusOr<Selector>& selector,
                            const Source* source = nullptr);

// Those of `params` that the selector leaves open.
Params FreeAxes(const StudyResults& study, const Selector& selector,
                Params params);

}  // namespace streamlab::analysis

#endif  // STREAMLAB_ANALYSIS_JUDGE_SELECTION_H_
