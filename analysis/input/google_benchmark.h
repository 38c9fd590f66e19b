#ifndef STREAMLAB_ANALYSIS_INPUT_GOOGLE_BENCHMARK_H_
#define STREAMLAB_ANALYSIS_INPUT_GOOGLE_BENCHMARK_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "common/results/run.h"

namespace streamlab::analysis {

// Reads the JSON that any Google Benchmark program writes. Each repetition's
// real time is a sample, and no case has a baseline. A case's identity depends
// on its name alone, so two files can be compared. Errors and warnings start
// with "`file`:line: ".
absl::StatusOr<Run> ImportGoogleBenchmark(std::string_view text,
                                          const std::string& file);

}  // namespace streamlab::analysis

#endif  // STREAMLAB_ANALYSIS_INPUT_GOOGLE_BENCHMARK_H_
