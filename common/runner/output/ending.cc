#include "common/runner/output/ending.h"

#include <algorithm>
#include <filesystem>
#include <ostream>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "common/base/format.h"
#include "common/base/status_macros.h"
#include "common/results/run.h"

namespace streamlab {
namespace {

// Prints what was checked, timed and failed, in a few short lines.
void PrintOverview(const Run& run, std::ostream& out) {
  constexpr size_t kMostColumns = 100;
  constexpr int kMostFailuresShown = 3;
  int checked = 0;
  int untimed = 0;
  int failed = 0;
  int wrong_on_purpose = 0;
  for (const Case& result : run.cases) {
    untimed += run.LackedAGpu(result) ? 1 : 0;
    wrong_on_purpose += result.status == CaseStatus::kObserved ? 1 : 0;
    if (result.status != CaseStatus::kFailed) {
      checked += result.Label("checked") == "yes" ? 1 : 0;
    } else if (++failed <= kMostFailuresShown) {
      out << OneLine(absl::StrCat("Failed: ", result.id.experiment, "/",
                                  result.id.study, "/", result.id.variant, ": ",
                                  result.reason))
                 .substr(0, kMostColumns)
          << "\n";
    }
  }
  out << checked
      << " schedules were checked for races, and evaluated on the CPU at small "
         "sizes.\n";
  if (untimed > 0) {
    out << untimed
        << " GPU cases weren't timed. Their CUDA code didn't run, so it is "
           "unverified.\n";
  }
  if (wrong_on_purpose > 0) {
    out << wrong_on_purpose
        << " demonstrations are wrong on purpose, and were observed and not "
           "timed.\n";
  }
}

// Prints the recommendation of each case that has one among its labels.
void PrintRecommendations(const Run& run, std::ostream& out) {
  for (const Case& result : run.cases) {
    if (!result.labels.contains("recommendation")) continue;
    const auto count = std::ranges::count_if(run.cases, [&](const Case& other) {
      return other.id.study == result.id.study &&
             other.labels.contains("recommendation");
    });
    out << "\n"
        << (count > 1 ? OneLine(ToString(result.id.params)) + ": " : "");
    if (!result.labels.contains("recommendation_with_code")) {
      out << OneLine(result.Label("recommendation")) << "\n";
      continue;
    }
    for (const std::string_view line :
         absl::StrSplit(result.labels.at("recommendation_with_code"), '\n')) {
      out << OneLine(line) << "\n";
    }
  }
}

// Prints the paper's claims or, where there are no tables, the answers.
absl::Status PrintAnalysis(const std::filesystem::path& folder,
                           const Options& options, const RunnerSetting& setting,
                           std::ostream& out) {
  std::vector<std::filesystem::path> runs = setting.recorded_runs;
  runs.insert(runs.begin(), folder);
  absl::StatusOr<std::string> text = "";
  if (!options.paper.empty()) {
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
         options.filter != nullptr || options.benchmark_filter != nullptr ||
         !options.axes.empty() || !options.workload.empty() ||
         !options.job_file.empty() || options.shards > 1;
}

absl::StatusOr<int> Summarize(const std::filesystem::path& folder,
                              const Options& options,
                              const RunnerSetting& setting, std::ostream& out) {
  ASSIGN_OR_RETURN(const Run run, ReadRun(folder));
  const bool tables = WantsTables(options, setting);
  // The results are stored, so tables that can't be made don't fail the run.
  const auto print = [&](const Summaries::Text& text) {
    out << text.value_or("");
    if (!text.ok()) {
      setting.log << "streamlab: " << OneLine(text.status().message()) << "\n";
    }
  };
  if (tables) {
    print(setting.summaries.recorded_tables(run, setting.recorded_runs));
  }
  out << "\n==== Measured here: "
      << OneLine(absl::StrCat(
             run.Fact("card").empty() ? "no GPU" : run.Fact("card"), ", ",
             run.Fact("cores"), " cores of ", run.Fact("cpu")))
      << " ====\n";
  if (tables) {
    print(setting.summaries.tables(run));
  } else {
    PrintOverview(run, out);
  }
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
