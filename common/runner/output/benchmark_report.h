#ifndef STREAMLAB_COMMON_RUNNER_OUTPUT_BENCHMARK_REPORT_H_
#define STREAMLAB_COMMON_RUNNER_OUTPUT_BENCHMARK_REPORT_H_

#include <string>
#include <vector>

namespace streamlab {

// Joins Google Benchmark's reports of several points into the one that a single
// program would have written. `format` is json, csv or console.
std::string JoinBenchmarkReports(const std::string& format,
                                 const std::vector<std::string>& reports);

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_RUNNER_OUTPUT_BENCHMARK_REPORT_H_
