// The tables that the runner prints at the end of a run.

#ifndef STREAMLAB_ANALYSIS_TERMINAL_RUN_TABLES_H_
#define STREAMLAB_ANALYSIS_TERMINAL_RUN_TABLES_H_

#include <filesystem>
#include <string>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "common/results/run.h"

namespace streamlab::analysis {

// Returns a table for each study of `run`. Cases that were skipped for want of
// a GPU are only counted.
absl::StatusOr<std::string> DescribeTables(const Run& run);

// Returns what the `recorded` runs measured of the cases that `run` skipped for
// want of a GPU, under headings that say where. Each study comes from the first
// run that has it. The text is empty if there is no such case.
absl::StatusOr<std::string> DescribeRecorded(
    const Run& run, absl::Span<const std::filesystem::path> recorded);

}  // namespace streamlab::analysis

#endif  // STREAMLAB_ANALYSIS_TERMINAL_RUN_TABLES_H_
