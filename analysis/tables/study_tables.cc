#include "analysis/tables/study_tables.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "analysis/formats/escape.h"
#include "analysis/text/units.h"
#include "analysis/text/words.h"
#include "common/base/format.h"
#include "common/presentation/columns.h"
#include "common/presentation/overload.h"

namespace streamlab::analysis {
namespace {

std::string ParamCell(const Row& row, const AxisValues& axis) {
  const auto param = row.id().params.find(axis.name);
  return param == row.id().params.end() ? "" : ToString(param->second);
}

std::string MedianCell(const Row& row) {
  return row.median ? FormatMs(row.median->value) : "";
}

std::string MetricCell(const Row& row, const std::string& metric,
                       const std::string& unit) {
  const std::optional<double> value = row.Metric(metric);
  if (!value) return row.Label(metric);
  const std::optional<Interval> ends = row.MetricInterval(metric);
  if (!ends) return FormatMetric(unit, *value);
  return absl::StrCat(FormatMetric(unit, *value), " (",
                      FormatMetric(unit, ends->low), "–",
                      FormatMetric(unit, ends->high), ")");
}

bool IsLabel(const StudyResults& study, const std::string& name) {
  return std::ranges::any_of(study.rows, [&](const Row& row) {
    return row.result->labels.contains(name);
  });
}

std::string FloorCell(const Row& row) {
  return row.FloorRatio() ? FormatRatio(*row.FloorRatio()) : "";
}

std::string VerdictCell(const Row& row) {
  if (row.overloaded) return kOverloaded;
  if (!row.median) return std::string(ToString(row.result->status));
  if (row.IsBaseline()) return "baseline";
  if (row.speedup) return std::string(ToString(Judge(*row.speedup)));
  return row.result->baseline.empty() ? "" : "no speed-up";
}

// Returns what follows "not interleaved" for a row that has a drift.
std::string DriftWords(const Row& row) {
  return absl::StrCat(
      "with its baseline",
      row.timed_apart.empty() ? "" : " (" + row.timed_apart + ")", ": ",
      Describe(*row.drift));
}

// What a reader must know about this row, if anything.
std::string Remark(const Row& row) {
  const Case& result = *row.result;
  if (row.overloaded) return absl::StrCat(kOverloaded, ": ", kOverloadMeaning);
  if (!row.median) return WhyUntimed(result);
  if (row.baseline_overloaded) return "no speed-up: the baseline is overloaded";
  if (!row.speedup && !result.baseline.empty()) {
    return absl::StrCat(
        "no speed-up: the baseline, ", result.baseline,
        ", has no time at this point of the run, or a median is zero");
  }
  if (row.drift) {
    return absl::StrCat("not interleaved ", DriftWords(row),
                        ", and the interval allows for that");
  }
  if (const std::string disturbance = row.Label("disturbed");
      !disturbance.empty()) {
    return "disturbed: " + disturbance;
  }
  if (row.speedup && !row.speedup->interval) {
    return absl::StrCat("no interval: it takes ", kMinSamples,
                        " samples above zero on each side");
  }
  return result.reason;
}

// Returns what all rows share, as in "elements=1000, l2=warm", and the variants
// that weren't checked for races where others were.
std::string Constants(const StudyResults& study) {
  std::vector<std::string> words;
  for (const AxisValues& axis : study.axes) {
    if (!axis.Varies()) {
      words.push_back(absl::StrCat(axis.name, "=", ToString(axis.values[0])));
    }
  }
  for (const char* name : {"l2", "checked"}) {
    std::set<std::string> values;
    for (const Row& row : study.rows) {
      if (!row.median) continue;
      values.insert(row.Label(name));
    }
    if (values.size() == 1 && !values.contains("")) {
      words.push_back(absl::StrCat(name, "=", *values.begin()));
    }
  }
  std::set<std::string> unchecked;
  bool any_checked = false;
  for (const Row& row : study.rows) {
    if (!row.median) continue;
    if (row.Label("checked") == "no") unchecked.insert(row.id().variant);
    any_checked |= row.Label("checked") == "yes";
  }
  if (any_checked && !unchecked.empty()) {
    words.push_back("checked=no for " + absl::StrJoin(unchecked, ", "));
  }
  return absl::StrJoin(words, ", ");
}

std::string Exact(std::optional<double> value) {
  return value ? ToString(ParamValue(*value)) : "";
}

// The value, and the two ends of its interval.
std::vector<std::string> Exact(const std::optional<Estimate>& estimate) {
  if (!estimate) return {"", "", ""};
  if (!estimate->interval) return {Exact(estimate->value), "", ""};
  return {Exact(estimate->value), Exact(estimate->interval->low),
          Exact(estimate->interval->high)};
}

std::string CsvLine(const StudyResults& study, const Row& row,
                    const std::set<std::string>& extras) {
  std::vector<std::string> fields = {EscapeCsv(row.source->device)};
  for (const AxisValues& axis : study.axes) {
    const std::string cell = ParamCell(row, axis);
    const bool text = !cell.empty() && std::holds_alternative<std::string>(
                                           row.id().params.at(axis.name));
    fields.push_back(text ? EscapeCsv(cell) : cell);
  }
  const Case& result = *row.result;
  const std::vector<std::string> median = Exact(row.median);
  const std::vector<std::string> speedup = Exact(row.speedup);
  fields.insert(
      fields.end(),
      {EscapeCsv(row.id().variant), median[0], speedup[0], speedup[1],
       speedup[2],
       std::string(row.overloaded ? kOverloaded
                   : row.speedup  ? ToString(Judge(*row.speedup))
                                  : ""),
       EscapeCsv(result.baseline), std::string(ToString(result.status)),
       EscapeCsv(result.reason),
       absl::StrCat(row.median || row.overloaded ? result.samples_ms.size()
                                                 : 0),
       median[1], median[2], Exact(row.FloorRatio()),
       std::string(row.median ? ToString(row.limit) : "")});
  for (const std::string& name : extras) {
    const auto label = result.labels.find(name);
    fields.push_back(label != result.labels.end() ? EscapeCsv(label->second)
                                                  : Exact(row.Metric(name)));
  }
  return absl::StrJoin(fields, ",") + "\n";
}

// Returns a row's line in BriefTable, less the empty cells at its end.
Table::Line BriefLine(const StudyResults& study, const Row& row) {
  Table::Line line;
  for (const AxisValues& axis : study.axes) {
    line.cells.push_back(axis.Varies() ? ParamCell(row, axis) : "");
  }
  line.cells.push_back(row.id().variant);
  if (!row.median) {
    line.remark = row.overloaded ? kOverloaded : WhyUntimed(*row.result);
    return line;
  }
  const std::string ratio =
      row.speedup ? FormatRatio(row.speedup->value) + (row.drift ? "*" : "")
                  : "";
  line.cells.insert(
      line.cells.end(),
      {MedianCell(row), row.IsBaseline() ? "baseline" : ratio, FloorCell(row)});
  const Presentation& shown = study.info.presentation;
  for (const std::string& metric : shown.columns) {
    const std::optional<double> value = row.Metric(metric);
    line.cells.push_back(
        value ? FormatMetric(MetricInfo(metric, shown).unit, *value)
              : row.Label(metric));
  }
  return line;
}

// Returns a note such as "The variants: serial = one stream (C++)."
std::string VariantsNote(const StudyResults& study) {
  if (study.info.presentation.variant_words.empty()) return "";
  std::vector<std::string> words;
  words.reserve(study.variants.size());
  for (const std::string& variant : study.variants) {
    words.push_back(
        absl::StrCat(variant, " = ", VariantWithLanguage(study, variant)));
  }
  return absl::StrCat("The variants: ", absl::StrJoin(words, "; "), ".");
}

}  // namespace

Table ResultTable(const StudyResults& study) {
  const Presentation& shown = study.info.presentation;
  std::vector<std::string> metrics = shown.columns;
  if (metrics.size() > kMaxExtraColumns) metrics.resize(kMaxExtraColumns);
  Table table;
  for (const AxisValues& axis : study.axes) {
    table.columns.push_back({axis.title, axis.numeric});
  }
  table.columns.insert(table.columns.end(), {{"variant"},
                                             {"device"},
                                             {"median", true},
                                             {"speed-up (95%)", true},
                                             {"verdict"},
                                             {"x floor", true},
                                             {"limited by"}});
  for (const std::string& metric : metrics) {
    table.columns.push_back(
        {MetricTitle(MetricInfo(metric, shown)), !IsLabel(study, metric)});
  }
  table.columns.push_back({"note"});

  std::map<std::string, size_t> notes;
  bool any_limit = false;
  for (const Row& row : study.rows) {
    any_limit |= row.limit != diagnosis::Cause::kUnknown;
  }
  const Row* previous = nullptr;
  for (const Row& row : study.rows) {
    Table::Line& line = table.lines.emplace_back();
    line.starts_group = previous != nullptr && study.variants.size() > 1 &&
                        previous->id().params != row.id().params;
    previous = &row;
    std::vector<std::string>& cells = line.cells;
    for (const AxisValues& axis : study.axes) {
      cells.push_back(axis.Varies() ? ParamCell(row, axis) : "");
    }
    cells.insert(
        cells.end(),
        {row.id().variant, study.DeviceOf(*row.source), MedianCell(row),
         row.speedup && !row.IsBaseline() ? FormatSpeedup(*row.speedup) : "",
         VerdictCell(row), FloorCell(row),
         std::string(row.median && any_limit ? ToString(row.limit) : "")});
    for (const std::string& metric : metrics) {
      cells.push_back(MetricCell(row, metric, MetricInfo(metric, shown).unit));
    }
    cells.emplace_back();
    if (const std::string remark = Remark(row); !remark.empty()) {
      const auto [note, is_new] = notes.emplace(remark, notes.size() + 1);
      cells.back() = absl::StrCat("(", note->second, ")");
      if (is_new) {
        table.notes.push_back(absl::StrCat(cells.back(), " ", remark));
      }
    }
  }
  table.DropEmptyColumns();
  std::string context =
      study.runs.size() == 1
          ? absl::StrCat("On ", study.runs[0].source->device, ". ")
          : "";
  if (const std::string constants = Constants(study); !constants.empty()) {
    absl::StrAppend(&context, "Throughout: ", constants, ". ");
  }
  std::vector<std::string> names;
  for (const AxisValues& axis : study.axes) {
    const std::string label = AxisInfo(axis.name, shown).label;
    if (axis.Varies() && label != axis.name) {
      names.push_back(absl::StrCat(axis.name, " (", label, ")"));
    }
  }
  if (!names.empty()) {
    absl::StrAppend(&context, "Axes by name: ", JoinWords(names), ". ");
  }
  if (!context.empty()) {
    table.notes.push_back(context.substr(0, context.size() - 1));
  }
  if (const std::string note = VariantsNote(study); !note.empty()) {
    table.notes.push_back(note);
  }
  return table;
}

Table BriefTable(const StudyResults& study) {
  Table table;
  for (const AxisValues& axis : study.axes) {
    table.columns.push_back({axis.name, axis.numeric});
  }
  table.columns.insert(
      table.columns.end(),
      {{"variant"}, {"median", true}, {"speed-up", true}, {"x floor", true}});
  for (const std::string& metric : study.info.presentation.columns) {
    table.columns.push_back({metric, !IsLabel(study, metric)});
  }
  std::set<std::string> notes;
  for (const Row& row : study.rows) {
    table.lines.push_back(BriefLine(study, row));
    table.lines.back().cells.resize(table.columns.size());
    if (const std::string cause = row.Label("disturbed"); !cause.empty()) {
      notes.insert(absl::StrCat("Disturbed at ", ToString(row.id().params),
                                ": ", cause, "."));
    }
    if (row.overloaded) {
      notes.insert(absl::StrCat("Overloaded: ", kOverloadMeaning, "."));
    }
    if (row.drift) {
      notes.insert(absl::StrCat("* Not interleaved ", DriftWords(row), "."));
    }
  }
  table.DropEmptyColumns();
  table.notes.assign(notes.begin(), notes.end());
  if (const std::string constants = Constants(study); !constants.empty()) {
    table.notes.push_back(absl::StrCat("Throughout: ", constants, "."));
  }
  return table;
}

std::string ResultCsv(const StudyResults& study,
                      std::vector<std::string>& warnings) {
  std::set<std::string> extras;
  for (const Row& row : study.rows) {
    for (const auto& [name, value] : row.result->metrics) extras.insert(name);
    for (const auto& [name, value] : row.result->labels) extras.insert(name);
    if (row.trace == nullptr) continue;
    for (const auto& [name, value] : row.trace->metrics) extras.insert(name);
  }
  // A label or metric named like an axis repeats it.
  for (const AxisValues& axis : study.axes) extras.erase(axis.name);
  if (extras.size() > kMaxExtraColumns) {
    warnings.push_back(absl::StrCat(
        study.Title(), ": the CSV holds only the first ", kMaxExtraColumns,
        " of ", extras.size(), " metrics and labels"));
    extras.erase(std::next(extras.begin(), kMaxExtraColumns), extras.end());
  }

  std::vector<std::string> titles;
  std::set<std::string> taken;
  const auto add = [&](std::string title) {
    while (!taken.insert(title).second) title += "_";
    titles.push_back(EscapeCsv(title));
  };
  add("device");
  for (const AxisValues& axis : study.axes) add(axis.name);
  for (const char* title :
       {"variant", "median_ms", "speedup", "speedup_low", "speedup_high",
        "verdict", "baseline", "status", "reason", "samples", "median_low_ms",
        "median_high_ms", "floor_ratio", "limit"}) {
    add(title);
  }
  for (const std::string& name : extras) add(name);

  std::string csv = absl::StrJoin(titles, ",") + "\n";
  for (const Row& row : study.rows) csv += CsvLine(study, row, extras);
  return csv;
}

}  // namespace streamlab::analysis
