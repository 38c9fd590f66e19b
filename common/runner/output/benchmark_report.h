#ifndef STREAMLAB_COMMON_RUNNER_OUTPUT_BENCHMARK_REPORT_H_
#define STREAMLAB_COMMON_RUNNER_OUTPUT_BENCHMARK_REPORT_H_

#include <string>

#include "absl/types/span.h"
#include "common/harness/protocol/options.h"
#include "common/results/records.h"

namespace streamlab {

// Returns the samples of `cases` as Google Benchmark's own reporter writes
// them. Each control, floor and part alone is a benchmark of its own. A run
// stores one CPU time for each case, so all of its rows have that one.
std::string BenchmarkReport(absl::Span<const Case> cases,
                            const BenchmarkOutput& output,
                            const Options& options);

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_RUNNER_OUTPUT_BENCHMARK_REPORT_H_
