#ifndef STREAMLAB_ANALYSIS_COMMANDS_COMPARE_COMPARISON_H_
#define STREAMLAB_ANALYSIS_COMMANDS_COMPARE_COMPARISON_H_

#include <string>

#include "absl/status/statusor.h"
#include "analysis/judge/study_results.h"

namespace streamlab::analysis {

struct Comparison {
  std::string text;
  int regressions = 0;
  int judged = 0;  // Cases with enough samples in both runs.
};

// Says what changed between two runs. A regression is a case that fails, and
// didn't or wasn't there; or that is slower by its verdict, by more than the
// share `tolerance` of its old median, and by more than the runs' own noise.
absl::StatusOr<Comparison> Compare(const Source& before, const Source& after,
                                   double tolerance);

}  // namespace streamlab::analysis

#endif  // STREAMLAB_ANALYSIS_COMMANDS_COMPARE_COMPARISON_H_
