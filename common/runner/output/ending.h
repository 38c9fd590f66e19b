// Prints the end of a run: its tables or an overview, its counts of cases, and
// any recommendations, answers or claims.

#ifndef STREAMLAB_COMMON_RUNNER_OUTPUT_ENDING_H_
#define STREAMLAB_COMMON_RUNNER_OUTPUT_ENDING_H_

#include <filesystem>
#include <ostream>

#include "absl/status/statusor.h"
#include "common/harness/protocol/options.h"
#include "common/runner/runner.h"

namespace streamlab {

// Whether the run ends with a table for each study. The tables of all
// experiments are hundreds of lines, so they must be asked for.
bool WantsTables(const Options& options, const RunnerSetting& setting);

// Prints the run that is in `folder`, and returns the exit status.
absl::StatusOr<int> Summarize(const std::filesystem::path& folder,
                              const Options& options,
                              const RunnerSetting& setting, std::ostream& out);

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_RUNNER_OUTPUT_ENDING_H_
