// Reads a run: a folder of results from one machine.

#ifndef STREAMLAB_COMMON_RESULTS_RUN_H_
#define STREAMLAB_COMMON_RESULTS_RUN_H_

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "common/results/records.h"

namespace streamlab {

inline constexpr char kRunFile[] = "run.json";
inline constexpr char kTraceFile[] = "traces/summaries.jsonl";
inline constexpr int kMaxLineBytes = 16'000'000;

using Facts = std::map<std::string, std::string>;

// Everything that one run stored.
struct Run {
  // Returns the provenance's value at `key`, or "" if it wasn't recorded.
  std::string Fact(const std::string& key) const;

  // Returns that value as the folder in which the case was measured has it.
  std::string Fact(const std::string& key, const CaseId& id) const;

  // Whether that case was skipped only because the machine had no usable GPU.
  bool LackedAGpu(const Case& result) const;

  // The keys of run.json other than its studies. Nested keys are joined, as in
  // "ceilings.launch_ms".
  Facts provenance;
  // Each folder's own provenance, if the run was joined from several.
  std::vector<Facts> folders;
  std::map<CaseId, size_t> folder_of;  // An index into `folders`.
  std::vector<StudyInfo> studies;
  std::vector<Case> cases;  // By file name, and then in the order written.
  std::vector<TraceSummary> traces;
  std::vector<std::string> warnings;
  // Baselines that were timed again before and after their peers. Only older
  // runs have them.
  std::vector<Case> repeats;
};

// Reads a run's folder, or one of its .jsonl files with the run.json beside it.
// Only the cases are required. A last line cut short is a warning; any other
// damage is an error that starts with "file:line: ".
absl::StatusOr<Run> ReadRun(const std::filesystem::path& path);

// Reads one or more files of cases, all in one folder, as ReadRun does.
absl::StatusOr<Run> ReadRunFiles(absl::Span<const std::filesystem::path> files);

// Returns the folder's files of cases, sorted.
std::vector<std::filesystem::path> CaseFiles(
    const std::filesystem::path& folder);

// Whether the folder itself has a run.json or a file of cases.
bool HoldsRun(const std::filesystem::path& folder);

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_RESULTS_RUN_H_
