#include "analysis/text/claim_result.h"

#include <algorithm>
#include <optional>
#include <string>

#include "absl/strings/str_cat.h"
#include "analysis/formats/escape.h"
#include "analysis/text/caveats.h"
#include "analysis/text/placeholders.h"
#include "common/base/status_macros.h"
#include "common/presentation/columns.h"
#include "common/presentation/published_value.h"

namespace streamlab::analysis {
namespace {

const char* VerdictOn(const Claim& claim, double ours) {
  if (claim.stand_in) {
    return claim.Admits(ours) ? "stand-in, same direction"
                              : "stand-in, differs";
  }
  if (!claim.Admits(ours)) return "differs";
  const std::optional<Interval> band = claim.Band();
  return band && band->low <= ours && ours <= band->high ? "reproduced"
                                                         : "same direction";
}

}  // namespace

absl::StatusOr<OurValue> Ours(absl::Span<const StudyResults> studies,
                              const Source& source, const std::string& study,
                              const std::string& value,
                              const std::string& over) {
  const auto found = std::ranges::find(studies, study, &StudyResults::Title);
  if (found == studies.end() || value.empty()) {
    return absl::NotFoundError("not measured");
  }
  ASSIGN_OR_RETURN(const Placeholder dividend, ParsePlaceholder(value));
  Rows rows = CasesOf(*found, source, dividend);
  std::optional<Placeholder> divisor;
  if (!over.empty()) {
    ASSIGN_OR_RETURN(const Placeholder parsed, ParsePlaceholder(over));
    const Rows more = CasesOf(*found, source, parsed);
    rows.insert(rows.end(), more.begin(), more.end());
    divisor = parsed;
  }
  ASSIGN_OR_RETURN(const Estimate estimate,
                   EstimateOf(*found, source, dividend, divisor));
  return OurValue{estimate, Caveat(rows)};
}

bool Tests(absl::Span<const StudyResults> studies, const Source& source,
           const Paper& paper) {
  return std::ranges::any_of(paper.claims, [&](const Claim& claim) {
    const absl::Status status = Ours(studies, source, claim).status();
    return status.ok() || RestsOnOverload(status);
  });
}

std::string StemOf(const Paper& paper) {
  return FileStem("papers", paper.name);
}

std::string RuleOf(const Claim& claim) {
  if (!claim.at_most) {
    return absl::StrCat("at least ", claim.at_least.value_or(0));
  }
  if (!claim.at_least) return absl::StrCat("at most ", *claim.at_most);
  return absl::StrCat(*claim.at_least, " to ", *claim.at_most);
}

std::string UnreadValueNote(const Claim& claim) {
  return ReadPublishedValue(claim).value_or(PublishedValue()).has_unread_number
             ? "Theirs reads as a phrase and not as a value, so only the rule "
               "is tested."
             : "";
}

std::string Judgement(const Claim& claim, const Estimate& ours) {
  std::string text = FormatMetric("", ours.value);
  if (ours.interval) {
    absl::StrAppend(&text, " (", FormatMetric("", ours.interval->low), "–",
                    FormatMetric("", ours.interval->high), ")");
  }
  return absl::StrCat(text, ": ", VerdictOn(claim, ours.value));
}

}  // namespace streamlab::analysis
