// Stops a mistyped name in a file from passing for a case that was not run.

#ifndef STREAMLAB_ANALYSIS_JUDGE_MISTYPED_NAMES_H_
#define STREAMLAB_ANALYSIS_JUDGE_MISTYPED_NAMES_H_

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "analysis/input/source.h"
#include "common/presentation/papers.h"

namespace streamlab::analysis {

// Holds the papers, and the words of each study of `own`, against the names in
// all of the runs. A mistake in words that a run stored, which no file
// replaces, only adds to `warnings`.
absl::Status CheckNames(absl::Span<const Source> own,
                        absl::Span<const Source> recorded,
                        absl::Span<const Paper> papers,
                        std::vector<std::string>& warnings);

}  // namespace streamlab::analysis

#endif  // STREAMLAB_ANALYSIS_JUDGE_MISTYPED_NAMES_H_
