#include "common/presentation/selector.h"

#include <algorithm>
#include <utility>
#include <variant>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "common/base/status_macros.h"

namespace streamlab {
namespace {

// Numbers match however they are spelled: 1e3 is 1000.
bool IsSpelled(const ParamValue& value, std::string_view typed) {
  const std::string text = ToString(value);
  double held = 0;
  double wanted = 0;
  return text == typed || (!std::holds_alternative<std::string>(value) &&
                           absl::SimpleAtod(text, &held) &&
                           absl::SimpleAtod(typed, &wanted) && held == wanted);
}

}  // namespace

bool Selector::Matches(const CaseId& id, const Params& centre) const {
  if (!variants.empty() && std::ranges::count(variants, id.variant) == 0) {
    return false;
  }
  for (const auto& [axis, typed] : values) {
    const auto param = id.params.find(axis);
    if (param == id.params.end() ||
        (typed != kAnyValue && !IsSpelled(param->second, typed))) {
      return false;
    }
  }
  return frees_other_axes ||
         std::ranges::all_of(id.params, [&](const auto& param) {
           const auto& [axis, value] = param;
           return values.contains(axis) || !centre.contains(axis) ||
                  IsSpelled(value, ToString(centre.at(axis)));
         });
}

bool Selector::Fixes(const std::string& axis, const Params& centre) const {
  return values.contains(axis) ? values.at(axis) != kAnyValue
                               : !frees_other_axes && centre.contains(axis);
}

absl::StatusOr<Selector> ParseSelector(std::string_view text) {
  Selector selector;
  for (const std::string_view word :
       absl::StrSplit(text, ' ', absl::SkipWhitespace())) {
    const auto [axis, value] = std::pair<std::string, std::string>(
        absl::StrSplit(word, absl::MaxSplits('=', 1)));
    if (word == kAnyValue) {
      selector.frees_other_axes = true;
    } else if (!absl::StrContains(word, '=') && selector.variants.empty()) {
      selector.variants = absl::StrSplit(word, ',', absl::SkipEmpty());
    } else if (axis.empty() || value.empty()) {
      return absl::InvalidArgumentError(
          absl::StrCat("\"", word, "\" is not AXIS=VALUE"));
    } else if (selector.values.emplace(axis, value).first->second != value) {
      return absl::InvalidArgumentError(axis + " is given two values");
    }
  }
  return selector;
}

std::vector<Selector> ValidSelectors(absl::Span<const std::string> texts) {
  std::vector<Selector> selectors;
  for (const std::string& text : texts) {
    if (auto parsed = ParseSelector(text); parsed.ok()) {
      selectors.push_back(*std::move(parsed));
    }
  }
  return selectors;
}

bool MatchesAny(absl::Span<const Selector> selectors, const CaseId& id,
                const Params& centre) {
  return std::ranges::any_of(selectors, [&](const Selector& selector) {
    return selector.Matches(id, centre);
  });
}

std::vector<std::string> SelectorsIn(const Presentation& shown) {
  std::vector<std::string> texts;
  for (const Presentation::Headline& headline : shown.headline) {
    texts.push_back(headline.where);
    if (!headline.against.empty()) texts.push_back(headline.against + " *");
  }
  for (const auto* more : {&shown.timelines, &shown.block_timelines}) {
    texts.insert(texts.end(), more->begin(), more->end());
  }
  return texts;
}

absl::StatusOr<Selector> SelectorOf(const Presentation::Panel& panel) {
  ASSIGN_OR_RETURN(Selector selector, ParseSelector(panel.where));
  for (const std::string& axis : {panel.x, panel.rows}) {
    if (!axis.empty()) selector.values.emplace(axis, kAnyValue);
  }
  return selector;
}

}  // namespace streamlab
