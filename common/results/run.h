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
inline constexpr char kRepeatFile[] = "repeats/baselines.jsonl";
inline constexpr char kPeerExtension[] = ".torch.jsonl";
inline constexpr int kMaxLineBytes = 16'000'000;

using Facts = std::map<std::string, std::string>;

struct Run {
  // The value at `key` of the provenance, or "" if it wasn't recorded.
  std::string Fact(const std::string& key) const;

  // The same, from the part in which that case was measured.
  std::string Fact(const std::string& key, const CaseId& id) const;

  // run.json but for its studies, with nested keys joined:
  // "ceilings.launch_ms".
  Facts provenance;
  // Of a run that was joined from several folders, each one's own.
  std::vector<Facts> parts;
  std::map<CaseId, size_t> part_of;  // An index into `parts`.
  std::vector<StudyInfo> studies;
  std::vector<Case> cases;  // By file name, and then in the order written.
  std::vector<TraceSummary> traces;
  std::vector<std::string> warnings;
  // Baselines that were timed again, before and after their peers.
  std::vector<Case> repeats;
};

// Reads a run's folder, or one of its .jsonl files with the run.json beside it.
// Only the cases are required. A last line cut short is a warning; any other
// damage is an error that starts with "file:line: ".
absl::StatusOr<Run> ReadRun(const std::filesystem::path& path);

// The same for one or more files of cases, all in one folder.
absl::StatusOr<Run> ReadRunFiles(absl::Span<const std::filesystem::path> files);

// The folder's files of cases, sorted.
std::vector<std::filesystem::path> CaseFiles(
    const std::filesystem::path& folder);

// Whether the folder itself has a run.json or a file of cases.
bool HoldsRun(const std::filesystem::path& folder);

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_RESULTS_RUN_H_
