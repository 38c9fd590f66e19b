#include "analysis/text/placeholders.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "analysis/judge/selection.h"
#include "analysis/text/units.h"
#include "analysis/text/words.h"
#include "common/base/format.h"
#include "common/base/status_macros.h"
#include "common/presentation/columns.h"
#include "common/presentation/overload.h"
#include "common/results/statistics.h"

namespace streamlab::analysis {
namespace {

absl::Status Missing() { return absl::NotFoundError("not measured"); }

// Follows a number from a disturbed case. All cases of a point are disturbed
// together.
std::string DisturbedMark(const Row& row) {
  return row.Label("disturbed").empty() ? "" : " (disturbed)";
}

std::string UnitOf(const StudyResults& study, const Placeholder& placeholder) {
  return MetricInfo(placeholder.quantity, study.info.presentation).unit;
}

std::string VerdictPhrase(const Estimate& speedup) {
  const Verdict verdict = Judge(speedup);
  return verdict == Verdict::kSame ? "the same"
                                   : std::string(ToString(verdict));
}

absl::StatusOr<std::string> BestSpeedup(const StudyResults& study,
                                        const Selector& selector, Rows rows) {
  std::erase_if(rows, [](const Row* row) { return !row->speedup; });
  if (rows.empty()) return Missing();
  const Row* best = std::ranges::max(
      rows, {}, [](const Row* row) { return row->speedup->value; });
  return FormatRatio(best->speedup->value) + DisturbedMark(*best) +
         study.AtPoint(FreeAxes(study, selector, best->id().params));
}

// The last stretch of points at which the variant is faster by a tenth or more.
absl::StatusOr<std::string> PaysUntil(const StudyResults& study,
                                      const Selector& selector, Rows rows) {
  std::erase_if(rows, [](const Row* row) {
    return !row->speedup || !row->speedup->interval;
  });
  if (rows.size() < 2) return Missing();
  const auto pays = [](const Row* row) {
    return Judge(*row->speedup) == Verdict::kFaster &&
           row->speedup->value >= 1.1;
  };
  const auto name = [&](const Row* row) {
    return absl::StrReplaceAll(
        study.Point(FreeAxes(study, selector, row->id().params)), {{"=", " "}});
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
absl::StatusOr<std::string> Statistic(const StudyResults& study,
                                      const Placeholder& placeholder,
                                      const Rows& rows) {
  using enum Placeholder::Function;
  std::vector<double> values;
  for (const Row* row : rows) {
    if (const auto value = row->Metric(placeholder.quantity)) {
      values.push_back(*value);
    }
  }
  if (values.empty()) return Missing();
  const double value =
      placeholder.function == kMedian
          ? Median(values)
          : Percentile(values, placeholder.function == kP90 ? 0.9 : 1);
  const std::string unit = UnitOf(study, placeholder);
  return unit == "fraction" ? absl::StrFormat("%.1f%%", 100 * value)
                            : SpellMetric(unit, value);
}

// The points whose case has the label that is wanted.
absl::StatusOr<std::string> Which(const StudyResults& study,
                                  const Placeholder& placeholder, Rows rows) {
  const std::string& label = placeholder.quantity;
  std::erase_if(rows,
                [&](const Row* row) { return row->Label(label).empty(); });
  if (rows.empty()) return Missing();
  std::vector<std::string> points;
  for (const Row* row : rows) {
    if (row->Label(label) != placeholder.argument) continue;
    const Params& params = row->id().params;
    points.push_back(
        params.size() == 1
            ? ValueWords(study, params.begin()->first, params.begin()->second)
            : ToString(params));
  }
  return points.empty() ? "none" : absl::StrJoin(points, ", ");
}

absl::StatusOr<const Row*> OnlyRow(const Rows& rows) {
  if (rows.empty()) return Missing();
  if (rows.size() == 1) return rows[0];
  return absl::InvalidArgumentError(
      absl::StrCat("a value is that of ", rows.size(),
                   " cases; give every axis that varies"));
}

absl::StatusOr<const Row*> SelectOne(const StudyResults& study,
                                     const Source& source,
                                     const Selector& selector) {
  ASSIGN_OR_RETURN(const Rows rows, Select(study, selector, &source));
  return OnlyRow(rows);
}

absl::StatusOr<double> QuantityOf(const Row& row, const std::string& quantity) {
  if (row.IsVoid(quantity)) return absl::OutOfRangeError(kOverloaded);
  if (quantity == "time" && row.median) return row.median->value;
  if (quantity == "speedup" && row.speedup) return row.speedup->value;
  const std::optional<double> number =
      quantity == "floor" ? row.FloorRatio() : row.Metric(quantity);
  if (number) return *number;
  return Missing();
}

std::optional<Interval> IntervalOf(const Row& row,
                                   const std::string& quantity) {
  if (quantity == "time" && row.median) return row.median->interval;
  if (quantity == "speedup" && row.speedup) return row.speedup->interval;
  return row.MetricInterval(quantity);
}

// The variant's speed-up over the fastest of the rivals, which it names if
// there was a choice.
absl::StatusOr<std::string> Lead(const StudyResults& study,
                                 const Source& source, const Placeholder& lead,
                                 Rows rivals) {
  ASSIGN_OR_RETURN(const Row* row, SelectOne(study, source, LeaderOf(lead)));
  const double ms = row->median ? row->median->value : 0;
  std::erase_if(rivals, [](const Row* row) { return !row->median; });
  if (rivals.empty() || ms <= 0) return Missing();
  const Row* best = std::ranges::min(
      rivals, {}, [](const Row* row) { return row->median->value; });
  return FormatRatio(best->median->value / ms) +
         (lead.selector.variants.size() > 1
              ? absl::StrCat(" (", VariantWords(study, best->id().variant), ")")
              : "") +
         DisturbedMark(*row);
}

// A metric's least value among the cases that reach 95% of the best one's rate.
absl::StatusOr<std::string> Least(const StudyResults& study,
                                  const Placeholder& placeholder, Rows rows) {
  const std::string& metric = placeholder.quantity;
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
      SpellMetric(UnitOf(study, placeholder), *least->Metric(metric)), " (",
      JoinWords(
          {VariantWords(study, least->id().variant),
           PointWords(study, study.Varying(FreeAxes(study, placeholder.selector,
                                                    least->id().params)))}),
      ")");
}

absl::StatusOr<std::string> ValueText(const StudyResults& study,
                                      const Placeholder& value, Rows rows) {
  const std::string& name = value.quantity;
  // A study may have one for all of its points.
  if (name == "recommendation") {
    std::erase_if(rows,
                  [&](const Row* row) { return row->Label(name).empty(); });
  }
  ASSIGN_OR_RETURN(const Row* row, OnlyRow(rows));
  if (name == "verdict" && row->IsVoid("speedup")) return kOverloaded;
  if (name == "verdict" && row->speedup) return VerdictPhrase(*row->speedup);
  if (name == "limit" && row->median) return std::string(ToPhrase(row->limit));
  // "floor" is also the name of a label.
  if (name != "floor" && !row->Label(name).empty()) return row->Label(name);
  ASSIGN_OR_RETURN(const double number, QuantityOf(*row, name));
  return SpellMetric(UnitOf(study, value), number) + DisturbedMark(*row);
}

absl::StatusOr<std::string> Apply(const StudyResults& study,
                                  const Source& source,
                                  const Placeholder& placeholder, Rows rows) {
  using enum Placeholder::Function;
  switch (placeholder.function) {
    case kValue:
      return ValueText(study, placeholder, std::move(rows));
    case kBestSpeedup:
      return BestSpeedup(study, placeholder.selector, std::move(rows));
    case kPaysUntil:
      return PaysUntil(study, placeholder.selector, std::move(rows));
    case kLead:
      return Lead(study, source, placeholder, std::move(rows));
    case kLeast:
      return Least(study, placeholder, std::move(rows));
    case kWhich:
      return Which(study, placeholder, std::move(rows));
    default:
      return Statistic(study, placeholder, rows);
  }
}

}  // namespace

bool RestsOnOverload(const absl::Status& status) {
  return absl::IsOutOfRange(status);
}

absl::StatusOr<double> NumberOf(const StudyResults& study, const Source& source,
                                const Placeholder& value,
                                const std::optional<Placeholder>& over) {
  if (over) {
    ASSIGN_OR_RETURN(const double dividend, NumberOf(study, source, value));
    ASSIGN_OR_RETURN(const double divisor, NumberOf(study, source, *over));
    if (!std::isfinite(dividend / divisor)) return Missing();
    return dividend / divisor;
  }
  if (value.function != Placeholder::Function::kValue) return Missing();
  ASSIGN_OR_RETURN(const Row* row, SelectOne(study, source, value.selector));
  return QuantityOf(*row, value.quantity);
}

absl::StatusOr<Estimate> EstimateOf(const StudyResults& study,
                                    const Source& source,
                                    const Placeholder& value,
                                    const std::optional<Placeholder>& over) {
  ASSIGN_OR_RETURN(const double number, NumberOf(study, source, value, over));
  ASSIGN_OR_RETURN(const Row* row, SelectOne(study, source, value.selector));
  const std::optional<Interval> top = IntervalOf(*row, value.quantity);
  if (!over) return Estimate{number, top};
  ASSIGN_OR_RETURN(const Row* other, SelectOne(study, source, over->selector));
  if (value.quantity == "time" && over->quantity == "time") {
    return EstimateSpeedup(row->result->samples_ms, other->result->samples_ms)
        .value_or(Estimate{number});
  }
  // Both ends at once, which is wider than 95%.
  const std::optional<Interval> bottom = IntervalOf(*other, over->quantity);
  if (!top || !bottom || top->low < 0 || bottom->low <= 0) {
    return Estimate{number};
  }
  return Estimate{number,
                  Interval{top->low / bottom->high, top->high / bottom->low}};
}

Rows CasesOf(const StudyResults& study, const Source& source,
             const Placeholder& placeholder) {
  Rows rows = Select(study, placeholder.selector, &source).value_or(Rows());
  Rows more;
  if (placeholder.function == Placeholder::Function::kLead) {
    more = Select(study, LeaderOf(placeholder), &source).value_or(Rows());
  } else if (placeholder.quantity == "speedup" ||
             placeholder.quantity == "verdict") {
    for (const Row& row : study.rows) {
      const auto at_its_point = [&](const Row* own) {
        return own->id().params == row.id().params;
      };
      if (row.source == &source && row.IsBaseline() &&
          std::ranges::any_of(rows, at_its_point)) {
        more.push_back(&row);
      }
    }
  }
  rows.insert(rows.end(), more.begin(), more.end());
  return rows;
}

std::string DisturbanceOf(const StudyResults& study, const Source& source,
                          const Placeholder& placeholder) {
  const std::string& name = placeholder.quantity;
  for (const Row* row : CasesOf(study, source, placeholder)) {
    const bool is_label = name != "floor" && !row->Label(name).empty();
    std::string disturbance = row->Label("disturbed");
    if (!is_label && !disturbance.empty()) return disturbance;
  }
  return "";
}

absl::StatusOr<std::string> TextOf(const StudyResults& study,
                                   const Source& source,
                                   const Placeholder& placeholder) {
  using enum Placeholder::Function;
  ASSIGN_OR_RETURN(Rows rows, Select(study, placeholder.selector, &source));
  absl::StatusOr<std::string> text =
      Apply(study, source, placeholder, std::move(rows));
  if (RestsOnOverload(text.status())) return "(overloaded)";
  if (placeholder.function == kValue) return text;
  const bool any_void = std::ranges::any_of(
      CasesOf(study, source, placeholder),
      [&](const Row* row) { return row->IsVoid(placeholder.quantity); });
  if (any_void && absl::IsNotFound(text.status())) return "(overloaded)";
  RETURN_IF_ERROR(text.status());
  // The other two quote one point, which has its own mark.
  const bool any_disturbed = placeholder.function != kBestSpeedup &&
                             placeholder.function != kLead &&
                             !DisturbanceOf(study, source, placeholder).empty();
  return absl::StrCat(*text, any_void ? " (overloaded cases aside)" : "",
                      any_disturbed ? " (some cases disturbed)" : "");
}

}  // namespace streamlab::analysis
