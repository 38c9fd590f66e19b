// The runner's command line, which each experiment's process is also given.

#ifndef STREAMLAB_COMMON_HARNESS_PROTOCOL_OPTIONS_H_
#define STREAMLAB_COMMON_HARNESS_PROTOCOL_OPTIONS_H_

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "common/harness/preset.h"
#include "common/results/records.h"

namespace re2 {
class RE2;
}

namespace streamlab {

std::string_view ToString(Preset preset);

// Returns a case's name in Google Benchmark's flags and reports, as in
// "experiment/study/variant/axis:value".
std::string BenchmarkName(const CaseId& id);

// How samples are taken. Google Benchmark's flags set these.
struct Sampling {
  int samples = 0;  // With 0, the preset and the point decide.
  // A sample is the mean of at least this many executions, and this much time.
  int64_t executions = 1;
  double least_ms = 0;
  double warm_up_ms = 0;  // Each case runs untimed for this long first.
  bool interleaved = true;
  bool dry_run = false;  // It overrides the rest with one execution.
};

// One of Google Benchmark's reports.
struct BenchmarkOutput {
  std::string format;  // It is json, csv or console, or empty for no report.
  bool aggregates_only = false;
};

struct Options {
  // Whether the filters choose that case.
  bool Selects(const CaseId& id) const;

  // FILE:NAME with the file's whole path, or "" without --job.
  std::string Job() const;

  Preset preset = Preset::kQuick;
  std::shared_ptr<const re2::RE2> filter;
  std::map<std::string, std::vector<std::string>> axes;  // As typed.
  std::string paper;
  std::string workload;
  std::string job_file;
  std::string job_name;
  std::string out;
  int device = 0;
  uint64_t seed = 1;
  bool tables = false;
  bool list = false;
  bool explain = false;
  bool require_gpu = false;
  bool trace = false;
  bool peers = false;
  bool mps = false;
  bool resume = false;
  bool doctor = false;
  bool help = false;
  // Whether the user asked for this experiment, and not just for all. The
  // runner works that out.
  bool is_named = false;
  int shard = 1;  // From 1 to `shards`.
  int shards = 1;
  std::vector<std::string> notices;  // About the command line itself.

  // These come from Google Benchmark's flags.
  std::shared_ptr<const re2::RE2> benchmark_filter;
  bool benchmark_filter_excludes = false;
  Sampling sampling;
  std::string benchmark_out;
  BenchmarkOutput benchmark_file = {.format = "json"};
  BenchmarkOutput benchmark_display;
  std::string benchmark_time_unit = "ms";
  std::map<std::string, std::string> benchmark_context;
  // Those that change how samples are taken, as they were typed.
  std::vector<std::string> sampling_flags;
};

// `arguments` are those after the program's name.
absl::StatusOr<Options> ParseOptions(absl::Span<const std::string> arguments);

std::string_view Usage();

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_HARNESS_PROTOCOL_OPTIONS_H_
