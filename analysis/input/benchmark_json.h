// Parses Google Benchmark's output, which is only nearly JSON.

#ifndef STREAMLAB_ANALYSIS_INPUT_BENCHMARK_JSON_H_
#define STREAMLAB_ANALYSIS_INPUT_BENCHMARK_JSON_H_

#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "common/results/json.h"

namespace streamlab::analysis {

struct BenchmarkJson {
  Json json;
  std::vector<int> row_lines;  // Where each object in "benchmarks" starts.
  int cut_line = 0;  // If not 0, the file ended early, after this line.
};

// Accepts bare NaN and infinities (as null), duplicate keys, the unescaped
// strings of old versions, and a file that a crash cut short. An error starts
// with its line.
absl::StatusOr<BenchmarkJson> ParseBenchmarkJson(std::string_view text);

}  // namespace streamlab::analysis

#endif  // STREAMLAB_ANALYSIS_INPUT_BENCHMARK_JSON_H_
