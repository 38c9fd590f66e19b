// Reads the runs and files that a user names on the command line.

#ifndef STREAMLAB_ANALYSIS_INPUT_INPUTS_H_
#define STREAMLAB_ANALYSIS_INPUT_INPUTS_H_

#include <filesystem>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "analysis/input/source.h"

namespace streamlab::analysis {

// Reads each of `paths`: a run's folder or its run.json, a file of a run's
// cases, or Google Benchmark's JSON. Files of cases from one folder make one
// source, as do the folders of one run, and what is named twice is read once.
// It is an error if a source has no cases.
absl::StatusOr<std::vector<Source>> ReadSources(
    absl::Span<const std::filesystem::path> paths);

}  // namespace streamlab::analysis

#endif  // STREAMLAB_ANALYSIS_INPUT_INPUTS_H_
