#include "analysis/tables/checks.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "analysis/text/units.h"
#include "common/base/format.h"
#include "common/presentation/columns.h"
#include "common/results/folders.h"

namespace streamlab::analysis {
namespace {

// Dates and command lines are left to run.json: they differ between runs that
// are otherwise the same, and may hold paths.
constexpr const char* kFacts[] = {
    "experiments",  "shard", "shards",          "resumed",     kReplacedCases,
    "under_mps",    "card",  "driver",          "toolkit",     "sm_count",
    "cpu",          "cores", "commit",          "dirty",       "build_mode",
    "preset",       "seed",  "other_processes", "gpu_skipped", "trace_skipped",
    "imported_from"};

std::string FactCell(const Run& run, const std::string& key) {
  std::string fact = run.Fact(key);
  double number = 0;
  if (!key.starts_with("ceilings.") || !absl::SimpleAtod(fact, &number)) {
    return fact;
  }
  return FormatMetric(MetricInfo(key).unit, number) +
         (key.ends_with("_gb_per_s") ? " GB/s" : "");
}

std::string FactTitle(std::string_view key) {
  if (absl::ConsumePrefix(&key, "environment.")) return std::string(key);
  if (!absl::ConsumePrefix(&key, "ceilings.")) {
    return MetricInfo(std::string(key)).label;
  }
  return "ceiling: " +
         MetricInfo(std::string(absl::StripSuffix(key, "_gb_per_s"))).label;
}

}  // namespace

Table ProvenanceTable(absl::Span<const Source> sources) {
  Table table = {.columns = {{"fact"}}};
  std::set<std::string> nested;
  std::vector<Run> described;  // Each column's, with only its provenance.
  for (const Source& source : sources) {
    if (source.run.folders.empty()) {
      table.columns.push_back({source.device});
      described.push_back({source.run.provenance});
    }
    for (int number = 0; const Facts& facts : source.run.folders) {
      table.columns.push_back(
          {absl::StrCat(source.device, ", folder ", ++number)});
      described.push_back({facts});
    }
  }
  for (const Run& run : described) {
    for (const auto& [key, value] : run.provenance) {
      if (key.starts_with("ceilings.") || key.starts_with("environment.")) {
        nested.insert(key);
      }
    }
  }
  std::vector<std::string> keys(std::begin(kFacts), std::end(kFacts));
  keys.insert(keys.end(), nested.begin(), nested.end());
  for (const std::string& key : keys) {
    Table::Line line = {{FactTitle(key)}};
    bool known = false;
    for (const Run& run : described) {
      line.cells.push_back(FactCell(run, key));
      // A run stores a path only as this mark.
      known |= !line.cells.back().empty() && line.cells.back() != "<path>";
    }
    if (known) table.lines.push_back(line);
  }
  return table;
}

Table ControlTable(absl::Span<const StudyResults> studies) {
  Table table = {.columns = {{"study"},
                             {"device"},
                             {"same", true},
                             {"inconclusive", true},
                             {"faster", true},
                             {"slower", true},
                             {"furthest from 1", true},
                             {"at"}}};
  const std::vector<const Source*> sources = SourcesOf(studies);
  for (const StudyResults& study : studies) {
    for (const StudyResults::InRun& in_run : study.runs) {
      Rows controls;
      std::map<Verdict, int> counts;
      for (const Row& row : study.rows) {
        if (row.source != in_run.source || !row.control) continue;
        controls.push_back(&row);
        ++counts[Judge(*row.control)];
      }
      if (controls.empty()) continue;
      const Row* worst = std::ranges::max(controls, {}, [](const Row* row) {
        return std::max(row->control->value, 1 / row->control->value);
      });
      const auto count = [&](Verdict verdict) {
        return absl::StrCat(counts[verdict]);
      };
      table.lines.push_back(
          {{study.Title(), sources.size() > 1 ? in_run.source->device : "",
            count(Verdict::kSame), count(Verdict::kInconclusive),
            count(Verdict::kFaster), count(Verdict::kSlower),
            FormatSpeedup(*worst->control), study.Point(worst->id().params)}});
    }
  }
  table.DropEmptyColumns();
  return table;
}

FloorReport CheckFloors(const StudyResults& study) {
  // The variants of a point often share one floor, which then counts once.
  std::map<std::tuple<const Source*, Params, double, double>, size_t> positions;
  std::vector<Rows> floors;
  for (const Row& row : study.rows) {
    if (!row.FloorRatio()) continue;
    const auto [position, is_new] = positions.emplace(
        std::tuple(row.source, row.id().params, *row.Metric("floor_ms"),
                   row.Metric("ceiling_ms").value_or(0)),
        floors.size());
    if (is_new) floors.emplace_back();
    floors[position->second].push_back(&row);
  }
  if (floors.empty()) return {};

  Table flagged = {.columns = {{"point"},
                               {"floor of"},
                               {"device"},
                               {"floor", true},
                               {"ceiling", true},
                               {"ratio", true},
                               {"gap"}}};
  size_t unchecked = 0;
  size_t unexplained = 0;
  for (const Rows& sharers : floors) {
    const Row& row = *sharers[0];
    const std::optional<FloorGap> gap = CheckFloor(*row.result, row.LaunchMs());
    if (!gap) ++unchecked;
    if (!gap || gap == FloorGap::kSmall) continue;
    if (gap == FloorGap::kUnexplained) ++unexplained;
    const double floor = *row.Metric("floor_ms");
    const double ceiling = *row.Metric("ceiling_ms");
    flagged.lines.push_back(
        {{study.Point(row.id().params),
          row.id().variant +
              (sharers.size() > 1
                   ? absl::StrCat(" and ", sharers.size() - 1, " more")
                   : ""),
          study.DeviceOf(*row.source), FormatMs(floor), FormatMs(ceiling),
          FormatRatio(floor / ceiling),
          gap == FloorGap::kLaunchLatency ? "launch latency" : "unexplained"}});
  }
  flagged.DropEmptyColumns();

  std::vector<std::string> sentences;
  const std::string tolerance = FormatMetric("fraction", kFloorTolerance);
  if (unchecked < floors.size()) {
    sentences.push_back(absl::StrCat(
        "More than ", tolerance,
        " above the same traffic at the card's ceiling: ", flagged.lines.size(),
        " of ", Count(floors.size() - unchecked, "floor"), "."));
  }
  if (unexplained > 0) {
    sentences.push_back(
        absl::StrCat("Launch latency doesn't explain the gap in ", unexplained,
                     " of them, where \"x floor\" flatters the variants."));
  }
  if (unchecked > 0) {
    sentences.push_back(absl::StrCat("No ceiling was recorded for ",
                                     Count(unchecked, "floor"), "."));
  }
  return {absl::StrJoin(sentences, " "), flagged};
}

}  // namespace streamlab::analysis
