// The text of traces as PyTorch writes them, for tests.

#ifndef STREAMLAB_ANALYSIS_TRACES_TEST_TRACE_H_
#define STREAMLAB_ANALYSIS_TRACES_TEST_TRACE_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

namespace streamlab::analysis {

// Nothing is escaped.
inline std::string TraceRecord(std::string_view category, std::string_view name,
                               int64_t start_us, int64_t length_us,
                               std::string_view arguments = "", int pid = 42) {
  return absl::StrFormat(
      R"(  {"ph": "X", "cat": "%s", "name": "%s", "pid": %d, "tid": %d,
    "ts": %d, "dur": %d, "args": {%s}})",
      category, name, pid, pid, start_us, length_us, arguments);
}

// A call at `start_us`, and its kernel of 66 blocks of 1,024 threads.
inline std::string LaunchRecords(int64_t start_us, int device = 0,
                                 int64_t length_us = 5, int pid = 42) {
  const std::string correlation =
      absl::StrCat(R"("correlation": )", 1 + start_us);
  return absl::StrCat(
      TraceRecord("cuda_runtime", "cudaLaunchKernel", start_us, 3, correlation,
                  pid),
      ",\n",
      TraceRecord("kernel", "add", start_us + 4, length_us,
                  absl::StrCat(correlation, R"(, "device": )", device,
                               R"(, "stream": 7, "grid": [33, 2, 1],)",
                               R"( "block": [1024, 1, 1])"),
                  device));
}

inline std::string TraceText(const std::vector<std::string>& records) {
  return absl::StrCat(R"({"schemaVersion": 1, "deviceProperties": [
  {"id": 0, "name": "X1", "computeMajor": 9, "computeMinor": 0, "numSms": 66}],
"traceEvents": [
)",
                      absl::StrJoin(records, ",\n"),
                      "],\n\"traceName\": \"a\"}");
}

}  // namespace streamlab::analysis

#endif  // STREAMLAB_ANALYSIS_TRACES_TEST_TRACE_H_
