#include "analysis/sentences.h"

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "analysis/units.h"
#include "common/base/format.h"
#include "common/base/status_macros.h"
#include "common/results/statistics.h"

namespace streamlab::analysis {
namespace {

absl::Status Missing() { return absl::NotFoundError("not measured"); }

std::string At(const Study& study, const Params& params) {
  const std::string point = study.Point(params);
  return point.empty() ? "" : " at " + point;
}

std::string VerdictPhrase(const Estimate& speedup) {
  const Verdict verdict = Judge(speedup);
  return verdict == Verdict::kSame ? "the same"
                                   : std::string(ToString(verdict));
}

absl::StatusOr<std::string> BestSpeedup(const Study& study,
                                        const Source& source,
                                        std::string_view selector) {
  ASSIGN_OR_RETURN(std::vector<const Row*> rows,
                   Select(study, source, selector));
  std::erase_if(rows, [](const Row* row) { return !row->speedup; });
  if (rows.empty()) return Missing();
  const Row* best = std::ranges::max(
      rows, {}, [](const Row* row) { return row->speedup->value; });
  return FormatRatio(best->speedup->value) +
         (best->drift ? kNotInterleaved : "") +
         At(study, FreeAxes(study, selector, best->id().params));
}

// The last stretch of points at which the variant is faster by a tenth or more.
absl::StatusOr<std::string> PaysUntil(const Study& study, const Source& source,
                                      std::string_view selector) {
  ASSIGN_OR_RETURN(std::vector<const Row*> rows,
                   Select(study, source, selector));
  std::erase_if(rows, [](const Row* row) {
    return !row->speedup || !row->speedup->interval;
  });
  if (rows.size() < 2) return Missing();
  const auto pays = [](const Row* row) {
    return Judge(*row->speedup) == Verdict::kFaster &&
           row->speedup->value >= 1.1;
  };
  const auto name = [&](const Row* row) {
    return study.Point(FreeAxes(study, selector, row->id().params));
  };
  const auto last = std::find_if(rows.rbegin(), rows.rend(), pays);
  if (last == rows.rend()) return "at none of the sizes measured";
  if (last == rows.rbegin()) {
    return absl::StrCat("even at ", name(*last), ", the largest measured");
  }
  const auto first = std::prev(std::find_if_not(last, rows.rend(), pays));
  return absl::StrCat(
      first == last ? "at " : absl::StrCat("from ", name(*first), " to "),
      name(*last), ", and no longer at ", name(*std::prev(last)));
}

// A percentile of a metric, over every case that has it.
absl::StatusOr<std::string> Spread(const Study& study, const Source& source,
                                   const std::string& function,
                                   const std::string& metric) {
  std::vector<double> values;
  for (const Row& row : study.rows) {
    if (row.source == &source && row.Metric(metric)) {
      values.push_back(*row.Metric(metric));
    }
  }
  if (values.empty()) return Missing();
  const double value = function == "median"
                           ? Median(values)
                           : Percentile(values, function == "p90" ? 0.9 : 1);
  if (metric == "floor_ratio") return FormatRatio(value);
  return metric.ends_with("_fraction") ? absl::StrFormat("%.1f%%", 100 * value)
                                       : SpellMetric(metric, value);
}

// The points of "label=value selector" whose case has that label.
absl::StatusOr<std::string> Which(const Study& study, const Source& source,
                                  std::string_view words) {
  const auto [condition, selector] = SplitAt(words, ' ');
  const auto [label, wanted] = SplitAt(condition, '=');
  ASSIGN_OR_RETURN(std::vector<const Row*> rows,
                   Select(study, source, selector));
  std::erase_if(rows,
                [&](const Row* row) { return row->Label(label).empty(); });
  if (rows.empty()) return Missing();
  std::vector<std::string> points;
  for (const Row* row : rows) {
    if (row->Label(label) != wanted) continue;
    const Params& params = row->id().params;
    points.push_back(params.size() == 1 ? ToString(params.begin()->second)
                                        : ToString(params));
  }
  return points.empty() ? "none" : absl::StrJoin(points, ", ");
}

absl::StatusOr<const Row*> SelectOne(const Study& study, const Source& source,
                                     std::string_view selector) {
  ASSIGN_OR_RETURN(const std::vector<const Row*> rows,
                   Select(study, source, selector));
  if (rows.empty()) return Missing();
  if (rows.size() == 1) return rows[0];
  return absl::InvalidArgumentError(
      absl::StrCat("\"", selector, "\" names ", rows.size(),
                   " cases; give every axis that varies"));
}

// For "variant rival,rival,... axis=value": the variant's speed-up over the
// fastest of the rivals, which it names if there was a choice.
absl::StatusOr<std::string> Lead(const Study& study, const Source& source,
                                 std::string_view words) {
  const auto [variant, selector] = SplitAt(words, ' ');
  ASSIGN_OR_RETURN(
      const Row* row,
      SelectOne(study, source,
                absl::StrCat(variant, " ", SplitAt(selector, ' ').second)));
  const double ms = row->median ? row->median->value : 0;
  ASSIGN_OR_RETURN(std::vector<const Row*> rivals,
                   Select(study, source, selector));
  std::erase_if(rivals, [](const Row* row) { return !row->median; });
  if (rivals.empty() || ms <= 0) return Missing();
  const Row* best = std::ranges::min(
      rivals, {}, [](const Row* row) { return row->median->value; });
  return FormatRatio(best->median->value / ms) +
         (absl::StrContains(VariantOf(selector), ',')
              ? absl::StrCat(" (", best->id().variant, ")")
              : "") +
         (WasInterleaved(*row->result) && WasInterleaved(*best->result)
              ? ""
              : kNotInterleaved);
}

// For "metric selector": its least value among the cases that reach 95% of the
// best one's rate.
absl::StatusOr<std::string> Least(const Study& study, const Source& source,
                                  std::string_view words) {
  const auto [metric, selector] = SplitAt(words, ' ');
  ASSIGN_OR_RETURN(std::vector<const Row*> rows,
                   Select(study, source, selector));
  std::erase_if(rows, [&](const Row* row) {
    return !row->median || !row->Metric(metric);
  });
  if (rows.empty()) return Missing();
  const auto time = [](const Row* row) { return row->median->value; };
  const double best_ms = time(std::ranges::min(rows, {}, time));
  std::erase_if(rows,
                [&](const Row* row) { return 0.95 * time(row) > best_ms; });
  const Row* least = std::ranges::min(rows, {}, [&](const Row* row) {
    return std::pair(*row->Metric(metric), time(row));
  });
  return absl::StrCat(
      SpellMetric(metric, *least->Metric(metric)), " (", least->id().variant,
      At(study, FreeAxes(study, selector, least->id().params)), ")");
}

absl::StatusOr<std::string> Evaluate(const Study& study, const Source& source,
                                     std::string_view placeholder) {
  const auto [function, selector] = SplitAt(placeholder, ' ');
  if (function == "best_speedup") return BestSpeedup(study, source, selector);
  if (function == "pays_until") return PaysUntil(study, source, selector);
  if (function == "least") return Least(study, source, selector);
  if (function == "lead") return Lead(study, source, selector);
  if (function == "which") return Which(study, source, selector);
  if (function == "median" || function == "p90" || function == "max") {
    return Spread(study, source, function, selector);
  }
  ASSIGN_OR_RETURN(const Row* row, SelectOne(study, source, selector));
  if (function == "verdict" && row->speedup) {
    return VerdictPhrase(*row->speedup);
  }
  if (function == "limit" && row->median) {
    return std::string(ToPhrase(row->limit));
  }
  // "floor" is also the name of a label.
  if (function != "floor" && !row->Label(function).empty()) {
    return row->Label(function);
  }
  ASSIGN_OR_RETURN(const double value, NumberOf(study, source, placeholder));
  if (function == "time") return FormatMs(value);
  if (function == "speedup" && row->drift) {
    return FormatRatio(value) + kNotInterleaved;
  }
  if (function == "speedup" || function == "floor" ||
      function.ends_with("_gain")) {
    return FormatRatio(value);
  }
  return SpellMetric(function, value);
}

std::string DefaultFinding(const Study& study, const Source& source) {
  std::vector<const Row*> timed;
  std::vector<const Row*> compared;
  std::map<Verdict, int> verdicts;
  for (const Row& row : study.rows) {
    if (row.source != &source || !row.median) continue;
    timed.push_back(&row);
    if (!row.speedup || row.IsBaseline()) continue;
    compared.push_back(&row);
    ++verdicts[Judge(*row.speedup)];
  }
  const auto name = [&](const Row* row) {
    return row->id().variant + At(study, row->id().params);
  };
  if (timed.empty()) return "No case was timed.";
  if (compared.empty()) {
    const auto [least, most] = std::ranges::minmax(
        timed, {}, [](const Row* row) { return row->median->value; });
    const std::string first =
        absl::StrCat(FormatMs(least->median->value), " (", name(least), ")");
    if (timed.size() == 1) return absl::StrCat("The median is ", first, ".");
    return absl::StrCat("Medians range from ", first, " to ",
                        FormatMs(most->median->value), " (", name(most), ").");
  }
  const Row* best = std::ranges::max(
      compared, {}, [](const Row* row) { return row->speedup->value; });
  const std::string counts =
      absl::StrJoin(verdicts, ", ", [](std::string* out, const auto& count) {
        absl::StrAppend(out, count.second, " ", ToString(count.first));
      });
  return absl::StrCat(
      "Against the baseline: ", counts, ". The highest speed-up is ",
      FormatRatio(best->speedup->value), " (", ToString(Judge(*best->speedup)),
      "), for ", name(best), ", limited by ", ToPhrase(best->limit), ".");
}

}  // namespace

absl::StatusOr<double> NumberOf(const Study& study, const Source& source,
                                std::string_view placeholder) {
  const auto [function, selector] = SplitAt(placeholder, ' ');
  ASSIGN_OR_RETURN(const Row* row, SelectOne(study, source, selector));
  if (function == "time" && row->median) return row->median->value;
  if (function == "speedup" && row->speedup) return row->speedup->value;
  const std::optional<double> value =
      function == "floor" ? row->FloorRatio() : row->Metric(function);
  if (value) return *value;
  return Missing();
}

absl::StatusOr<std::string> Fill(const Study& study, const Source& source,
                                 std::string_view text) {
  std::string sentence;
  for (size_t open = 0;
       (open = text.find_first_of("{}")) != std::string_view::npos;) {
    const size_t close = text.find_first_of("{}", open + 1);
    if (text[open] != '{' || close == std::string_view::npos ||
        text[close] != '}') {
      return absl::InvalidArgumentError("its braces don't pair up");
    }
    ASSIGN_OR_RETURN(
        const std::string value,
        Evaluate(study, source, text.substr(open + 1, close - open - 1)));
    absl::StrAppend(&sentence, text.substr(0, open), value);
    text.remove_prefix(close + 1);
  }
  return absl::StrCat(sentence, text);
}

std::string FillAll(const Study& study, const Source& source,
                    absl::Span<const std::string> templates,
                    std::vector<std::string>& warnings) {
  // Even a sentence without numbers has no support in a run that skipped or
  // failed the whole study.
  const bool measured = std::ranges::any_of(study.rows, [&](const Row& row) {
    return row.source == &source &&
           (row.median || row.result->status == CaseStatus::kObserved);
  });
  std::vector<std::string> sentences;
  for (const std::string& text : templates) {
    const absl::StatusOr<std::string> sentence = Fill(study, source, text);
    if (sentence.ok() && measured) sentences.push_back(*sentence);
    if (absl::IsInvalidArgument(sentence.status())) {
      warnings.push_back(
          absl::StrCat(study.Title(), ": the sentence \"", text,
                       "\" is left out: ", sentence.status().message()));
    }
  }
  return absl::StrJoin(sentences, " ");
}

std::string Finding(const Study& study, const Study::Part& part,
                    std::vector<std::string>& warnings) {
  const std::string finding =
      FillAll(study, *part.source, part.info.presentation.finding, warnings);
  return finding.empty() ? DefaultFinding(study, *part.source) : finding;
}

}  // namespace streamlab::analysis
