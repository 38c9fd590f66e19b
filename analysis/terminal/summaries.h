// The answers and claims that the runner prints, in lines of at most 100
// columns.

#ifndef STREAMLAB_ANALYSIS_TERMINAL_SUMMARIES_H_
#define STREAMLAB_ANALYSIS_TERMINAL_SUMMARIES_H_

#include <filesystem>
#include <string>

#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace streamlab::analysis {

// Each takes the folder of the run that has just ended, and then those of the
// recorded runs, which stand in for what it didn't measure.

// Returns the short answer to each question, and where it was measured.
absl::StatusOr<std::string> DescribeAnswers(
    absl::Span<const std::filesystem::path> runs);

// Returns each claim of that paper: their value, the rule, our value and the
// verdict.
absl::StatusOr<std::string> DescribeClaims(
    absl::Span<const std::filesystem::path> runs, const std::string& paper);

}  // namespace streamlab::analysis

#endif  // STREAMLAB_ANALYSIS_TERMINAL_SUMMARIES_H_
