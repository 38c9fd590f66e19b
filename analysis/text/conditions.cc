#include "analysis/text/conditions.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "analysis/text/placeholders.h"
#include "common/base/format.h"
#include "common/base/status_macros.h"
#include "common/results/drift.h"
#include "common/results/statistics.h"

namespace streamlab::analysis {
namespace {

std::string SubjectOf(const Condition& condition) {
  return absl::StrCat(condition.value.text,
                      condition.over ? " over " + condition.over->text : "");
}

std::string WantedBy(const Condition& condition) {
  using enum Condition::Relation;
  return absl::StrCat(condition.relation == kAtMost    ? "at most "
                      : condition.relation == kAtLeast ? "at least "
                                                       : "",
                      condition.expected);
}

Support Unsettled(const Condition& condition, std::string reason) {
  return {Support::Kind::kUnsettled,
          absl::StrCat(SubjectOf(condition), " is ", WantedBy(condition)),
          std::move(reason)};
}

Support Failed(const Condition& condition, const std::string& measured) {
  return {.kind = Support::Kind::kFails,
          .reason = absl::StrCat(SubjectOf(condition), " is ", measured,
                                 ", and not ", WantedBy(condition))};
}

// The values that one side of a condition may have. Nothing if it comes from
// too few samples to tell.
absl::StatusOr<std::optional<Interval>> RangeOf(const StudyResults& study,
                                                const Source& source,
                                                const Placeholder& side) {
  ASSIGN_OR_RETURN(const Estimate estimate, EstimateOf(study, source, side));
  const std::string& name = side.quantity;
  if (estimate.interval || name == "time" || name == "speedup") {
    return estimate.interval;
  }
  const double value = estimate.value;
  const std::optional<Estimate>& median =
      CasesOf(study, source, side).front()->median;
  const bool is_rate = name.ends_with("_per_s");
  if (!median || median->value <= 0 ||
      !(is_rate || name == "floor" || name == "floor_ratio")) {
    return Interval{value, value};
  }
  // A floor ratio and a rate are as uncertain as the time that they come from.
  if (!median->interval) return std::nullopt;
  const double low = median->interval->low / median->value;
  const double high = median->interval->high / median->value;
  return is_rate ? Interval{value / high, value / low}
                 : Interval{value * low, value * high};
}

absl::StatusOr<std::optional<Interval>> RangeOf(const StudyResults& study,
                                                const Source& source,
                                                const Condition& condition) {
  ASSIGN_OR_RETURN(const auto top, RangeOf(study, source, condition.value));
  if (!condition.over) return top;
  ASSIGN_OR_RETURN(const auto bottom, RangeOf(study, source, *condition.over));
  if (!top || !bottom) return std::nullopt;
  ASSIGN_OR_RETURN(Estimate ratio,
                   EstimateOf(study, source, condition.value, condition.over));
  if (!ratio.interval) {
    const auto [low, high] =
        std::minmax({top->low / bottom->high, top->high / bottom->low,
                     top->low / bottom->low, top->high / bottom->high});
    const bool may_divide_by_zero = bottom->low <= 0 && bottom->high >= 0;
    ratio.interval = may_divide_by_zero ? Interval{-HUGE_VAL, HUGE_VAL}
                                        : Interval{low, high};
  }
  const Row* first = CasesOf(study, source, condition.value).front();
  const Row* second = CasesOf(study, source, *condition.over).front();
  const std::optional<Drift> drift =
      first->drift ? first->drift : second->drift;
  if (drift && first != second && condition.value.quantity == "time") {
    ratio = AllowForDrift(ratio, drift->factor());
  }
  return ratio.interval;
}

absl::StatusOr<Support> JudgeBound(const StudyResults& study,
                                   const Source& source,
                                   const Condition& condition) {
  const absl::StatusOr<double> value =
      NumberOf(study, source, condition.value, condition.over);
  if (RestsOnOverload(value.status())) {
    return Unsettled(condition, "a case is overloaded");
  }
  RETURN_IF_ERROR(value.status());
  ASSIGN_OR_RETURN(const auto range, RangeOf(study, source, condition));
  if (!range) {
    return Unsettled(condition, absl::StrCat("a case has fewer than ",
                                             kMinSamples, " samples"));
  }
  const auto meets = [&](double end) {
    return condition.relation == Condition::Relation::kAtMost
               ? end <= condition.bound
               : end >= condition.bound;
  };
  if (meets(range->low) != meets(range->high)) {
    return Unsettled(
        condition, absl::StrCat("the interval ", FormatNumber(range->low), "–",
                                FormatNumber(range->high),
                                " lies on both sides of ", condition.expected));
  }
  return meets(range->low) ? Support()
                           : Failed(condition, absl::StrCat(*value));
}

absl::StatusOr<Support> JudgeText(const StudyResults& study,
                                  const Source& source,
                                  const Condition& condition) {
  ASSIGN_OR_RETURN(const std::string text,
                   TextOf(study, source, condition.value));
  if (text == condition.expected) return Support();
  if (condition.value.quantity == "verdict" &&
      text == ToString(Verdict::kInconclusive)) {
    return Unsettled(condition, "the verdict is inconclusive");
  }
  return Failed(condition, text);
}

absl::StatusOr<Support> JudgeCondition(const StudyResults& study,
                                       const Source& source,
                                       const Condition& condition) {
  ASSIGN_OR_RETURN(Support support,
                   condition.relation == Condition::Relation::kIs
                       ? JudgeText(study, source, condition)
                       : JudgeBound(study, source, condition));
  std::string disturbance = DisturbanceOf(study, source, condition.value);
  if (disturbance.empty() && condition.over) {
    disturbance = DisturbanceOf(study, source, *condition.over);
  }
  return disturbance.empty() ? support : Unsettled(condition, disturbance);
}

}  // namespace

absl::StatusOr<Support> SupportFor(const StudyResults& study,
                                   const Source& source,
                                   const Sentence& sentence) {
  Support worst;
  for (const Condition& condition : sentence.conditions) {
    ASSIGN_OR_RETURN(Support support, JudgeCondition(study, source, condition));
    if (support.kind > worst.kind) worst = std::move(support);
    if (worst.kind == Support::Kind::kFails) break;
  }
  return worst;
}

}  // namespace streamlab::analysis
