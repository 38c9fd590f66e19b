#include "common/runner/output/summary.h"

#include <algorithm>
#include <map>
#include <optional>
#include <ostream>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "common/base/format.h"
#include "common/presentation/columns.h"
#include "common/presentation/overload.h"
#include "common/results/drift.h"
#include "common/results/statistics.h"

namespace streamlab {
namespace {

using Cells = std::vector<std::string>;

bool WantedAGpu(const Run& run, const Case& result) {
  return result.status == CaseStatus::kSkipped &&
         result.reason == run.Fact("gpu_skipped");
}

// The first `left_aligned` columns hold names, and the rest numbers. A row that
// is shorter than the header ends in a remark, which runs on freely.
void PrintRows(const std::vector<Cells>& rows, size_t left_aligned,
               std::ostream& out) {
  std::vector<size_t> widths(rows[0].size());
  const auto cells_of = [&](const Cells& row) {
    return row.size() == widths.size() ? row.size() : row.size() - 1;
  };
  for (const Cells& row : rows) {
    for (size_t i = 0; i < cells_of(row); ++i) {
      widths[i] = std::max(widths[i], row[i].size());
    }
  }
  for (const Cells& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string padding(
          i < cells_of(row) ? widths[i] - row[i].size() : 0, ' ');
      absl::StrAppend(&line, "  ",
                      i < left_aligned ? row[i] + padding : padding + row[i]);
    }
    out << absl::StripTrailingAsciiWhitespace(OneLine(line)) << "\n";
  }
}

std::string FormatColumn(const StudyInfo& study, const std::string& name,
                         const Case& result, bool baseline_overloaded) {
  const std::optional<double> value = result.Metric(name);
  if (value && IsVoidedByOverload(name, /*own=*/false, baseline_overloaded)) {
    return "";
  }
  return value ? FormatMetric(MetricInfo(name, study.presentation).unit, *value)
               : result.Label(name);
}

Cells RowOf(const StudyInfo& study, const Case& result,
            const std::map<CaseId, double>& medians,
            const std::set<CaseId>& overloaded) {
  Cells row;
  for (const std::string& axis : study.axes) {
    row.push_back(result.id.params.contains(axis)
                      ? ToString(result.id.params.at(axis))
                      : "");
  }
  row.push_back(result.id.variant);
  if (result.status != CaseStatus::kOk) {
    row.push_back(WhyUntimed(result));
    return row;
  }
  if (overloaded.contains(result.id)) {
    row.push_back(kOverloaded);
    return row;
  }
  CaseId baseline = result.id;
  baseline.variant = result.baseline;
  const double median = medians.at(result.id);
  const std::optional<double> floor = result.Metric("floor_ms");
  row.push_back(FormatMs(median));
  row.push_back(baseline == result.id ? "baseline"
                : medians.contains(baseline)
                    ? FormatRatio(medians.at(baseline) / median) +
                          (WasInterleaved(result) ? "" : "*")
                    : "");
  row.push_back(floor ? FormatRatio(median / *floor) : "");
  for (const std::string& metric : study.presentation.columns) {
    row.push_back(
        FormatColumn(study, metric, result, overloaded.contains(baseline)));
  }
  return row;
}

}  // namespace

void PrintTables(const Run& run, std::ostream& out) {
  std::map<CaseId, double> medians;
  std::set<CaseId> overloaded;
  for (const Case& result : run.cases) {
    if (IsOverloaded(result)) {
      overloaded.insert(result.id);
    } else if (result.status == CaseStatus::kOk) {
      medians[result.id] = Median(result.samples_ms);
    }
  }
  const auto drifts = DriftByStudy(run);
  for (const StudyInfo& study : run.studies) {
    std::vector<Cells> rows = {study.axes};
    rows[0].insert(rows[0].end(), {"variant", "median", "speed-up", "x floor"});
    rows[0].insert(rows[0].end(), study.presentation.columns.begin(),
                   study.presentation.columns.end());
    std::set<std::string> disturbances;
    bool any_apart = false;
    bool any_overloaded = false;
    int untimed = 0;
    int inspected = 0;
    for (const Case& result : run.cases) {
      if (result.id.experiment != study.experiment ||
          result.id.study != study.name) {
        continue;
      }
      if (WantedAGpu(run, result)) {
        ++untimed;
        if (result.Label("checked") == "yes") ++inspected;
      } else {
        rows.push_back(RowOf(study, result, medians, overloaded));
        any_overloaded |= overloaded.contains(result.id);
        any_apart |= medians.contains(result.id) && !WasInterleaved(result);
        if (result.labels.contains("disturbed")) {
          disturbances.insert(absl::StrCat("  Disturbed at ",
                                           ToString(result.id.params), ": ",
                                           result.labels.at("disturbed"), "."));
        }
      }
    }
    if (rows.size() == 1 && untimed == 0) continue;
    out << "\n"
        << study.experiment << "/" << study.name << ": " << study.question
        << "\n";
    if (rows.size() > 1) PrintRows(rows, study.axes.size() + 1, out);
    for (const std::string& line : disturbances) out << OneLine(line) << "\n";
    if (any_overloaded) out << "  Overloaded: " << kOverloadMeaning << ".\n";
    if (any_apart) {
      out << "  * Not interleaved with its baseline: "
          << Describe(drifts.at({study.experiment, study.name})) << ".\n";
    }
    if (untimed > 0) {
      out << "  GPU cases not timed: " << untimed
          << ". Their CUDA code didn't run, so it is unverified.\n";
    }
    if (inspected > 0) {
      out << "  Schedules free of races, whose CPU references agree at small "
             "sizes: "
          << inspected
          << (inspected < untimed ? "; the rest are plain CUDA or PyTorch.\n"
                                  : ".\n");
    }
  }
}

void PrintOverview(const Run& run, std::ostream& out) {
  constexpr size_t kMostColumns = 100;
  constexpr int kMostFailuresShown = 3;
  int checked = 0;
  int untimed = 0;
  int failed = 0;
  int wrong_on_purpose = 0;
  for (const Case& result : run.cases) {
    untimed += WantedAGpu(run, result) ? 1 : 0;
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

void PrintRecorded(std::vector<Run> recorded, const Run& run,
                   std::ostream& out) {
  std::set<CaseId> wanted;
  for (const Case& result : run.cases) {
    if (WantedAGpu(run, result)) wanted.insert(result.id);
  }
  std::set<std::pair<std::string, std::string>> shown;  // Studies.
  for (Run& one : recorded) {
    std::erase_if(one.cases, [&](const Case& result) {
      return !wanted.contains(result.id) ||
             shown.contains({result.id.experiment, result.id.study});
    });
    if (one.cases.empty()) continue;
    std::set<std::string> origins;
    for (const Case& result : one.cases) {
      shown.emplace(result.id.experiment, result.id.study);
      origins.insert(absl::StrCat("on ", one.Fact("date", result.id),
                                  " at commit ",
                                  one.Fact("commit", result.id).substr(0, 10)));
    }
    out << "\n==== Not measured here: recorded on " << one.Fact("card")
        << ", driver " << one.Fact("driver") << ", "
        << absl::StrJoin(origins, " and ") << " ====\n";
    PrintTables(one, out);
  }
  if (shown.empty()) return;
  out << "\nanalysis/report/REPORT.md has every recorded case and card.\n";
}

}  // namespace streamlab
