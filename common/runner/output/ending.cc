#include "common/runner/output/ending.h"

#include <algorithm>
#include <filesystem>
#include <ostream>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/base/format.h"
#include "common/base/status_macros.h"
#include "common/results/folders.h"
#include "common/results/run.h"
#include "common/runner/output/summary.h"

namespace streamlab {
namespace {

absl::Status ShowRecorded(const RunnerSetting& setting, const Run& run,
                          std::ostream& out) {
  std::vector<RunInFolder> parts;
  for (const std::filesystem::path& whole : setting.recorded_runs) {
    for (const auto& folder : FoldersOf(whole)) {
      ASSIGN_OR_RETURN(Run recorded, ReadRun(folder));
      parts.push_back({.run = std::move(recorded), .parent = whole});
    }
  }
  PrintRecorded(JoinFolders(std::move(parts)), run, out);
  return absl::OkStatus();
}

// The paper's claims, or where there are no tables the answers.
absl::Status PrintAnalysis(const std::filesystem::path& folder,
                           const Options& options, const RunnerSetting& setting,
                           std::ostream& out) {
  std::vector<std::filesystem::path> runs = setting.recorded_runs;
  runs.insert(runs.begin(), folder);
  absl::StatusOr<std::string> text = "";
  if (!options.paper.empty() && setting.summaries.claims) {
    text = setting.summaries.claims(runs, options.paper);
  } else if (!WantsTables(options, setting)) {
    text = setting.summaries.answers(runs);
    if (text.ok()) {
      *text += R"(
Next: read analysis/report/REPORT.md, or add --tables or --paper=harris. A report of this run is
tools/bazel run //analysis -- FOLDER. For your own work:
  a trace   tools/bazel run //analysis:diagnose -- trace.json.gz
  a model   tools/bazel run //experiments/... -- --job=FILE.py:NAME
  a loader  for batch in streamlab.prefetch(loader): ...      (docs/loading.md)
)";
    }
  }
  out << text.value_or("");
  return text.status();
}

}  // namespace

bool WantsTables(const Options& options, const RunnerSetting& setting) {
  return options.tables || setting.experiments.size() == 1 ||
         !setting.summaries.answers || options.filter != nullptr ||
         options.benchmark_filter != nullptr || !options.axes.empty() ||
         !options.workload.empty() || !options.job_file.empty() ||
         options.shards > 1;
}

absl::StatusOr<int> Summarize(const std::filesystem::path& folder,
                              const Options& options,
                              const RunnerSetting& setting, std::ostream& out) {
  ASSIGN_OR_RETURN(const Run run, ReadRun(folder));
  const bool tables = WantsTables(options, setting);
  if (const absl::Status shown =
          tables ? ShowRecorded(setting, run, out) : absl::OkStatus();
      !shown.ok()) {
    setting.log << "streamlab: " << shown.message() << "\n";
  }
  out << "\n==== Measured here: "
      << OneLine(absl::StrCat(
             run.Fact("card").empty() ? "no GPU" : run.Fact("card"), ", ",
             run.Fact("cores"), " cores of ", run.Fact("cpu")))
      << " ====\n";
  (tables ? PrintTables : PrintOverview)(run, out);
  const auto count = [&](CaseStatus status) {
    return std::ranges::count(run.cases, status, &Case::status);
  };
  out << (tables ? "\n" : "") << "Cases: " << count(CaseStatus::kOk) << " ok, "
      << count(CaseStatus::kFailed) << " failed, "
      << count(CaseStatus::kSkipped) << " skipped, "
      << count(CaseStatus::kObserved) << " observed.\nThe results are in "
      << folder.string() << "\n";
  PrintRecommendations(run, out);
  RETURN_IF_ERROR(PrintAnalysis(folder, options, setting, out));
  return count(CaseStatus::kFailed) > 0 ? 1 : 0;
}

}  // namespace streamlab
