#include "common/presentation/sentence.h"

#include <cmath>
#include <tuple>
#include <utility>
#include <variant>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/base/status_macros.h"

namespace streamlab {
namespace {

using Function = Placeholder::Function;

constexpr std::pair<std::string_view, Function> kFunctions[] = {
    {"best_speedup", Function::kBestSpeedup},
    {"pays_until", Function::kPaysUntil},
    {"lead", Function::kLead},
    {"least", Function::kLeast},
    {"which", Function::kWhich},
    {"median", Function::kMedian},
    {"p90", Function::kP90},
    {"max", Function::kMax}};

constexpr std::pair<std::string_view, Condition::Relation> kRelations[] = {
    {" <= ", Condition::Relation::kAtMost},
    {" >= ", Condition::Relation::kAtLeast},
    {" == ", Condition::Relation::kIs}};

// What comes before the first `separator`, and what comes after.
std::pair<std::string, std::string> SplitAt(std::string_view text,
                                            std::string_view separator) {
  return absl::StrSplit(absl::StripAsciiWhitespace(text),
                        absl::MaxSplits(absl::ByString(separator), 1));
}

absl::StatusOr<Placeholder> ParseValue(std::string_view text) {
  ASSIGN_OR_RETURN(Placeholder value, ParsePlaceholder(text));
  if (value.function == Function::kValue) return value;
  return absl::InvalidArgumentError("a condition takes the value of one case");
}

absl::StatusOr<Condition> ParseCondition(std::string_view text) {
  for (const auto& [sign, relation] : kRelations) {
    if (!absl::StrContains(text, sign)) continue;
    const auto [left, expected] = SplitAt(text, sign);
    const auto [value, over] = SplitAt(left, " / ");
    Condition condition = {.relation = relation, .expected = expected};
    ASSIGN_OR_RETURN(condition.value, ParseValue(value));
    if (!over.empty()) {
      ASSIGN_OR_RETURN(condition.over, ParseValue(over));
    }
    if (relation == Condition::Relation::kIs
            ? over.empty()
            : absl::SimpleAtod(expected, &condition.bound) &&
                  std::isfinite(condition.bound)) {
      return condition;
    }
  }
  return absl::InvalidArgumentError(
      "a condition ends in \" <= NUMBER\", \" >= NUMBER\" or \" == TEXT\"");
}

}  // namespace

std::vector<Placeholder> Sentence::Placeholders() const {
  std::vector<Placeholder> all;
  for (const Condition& condition : conditions) {
    all.push_back(condition.value);
    if (condition.over) all.push_back(*condition.over);
  }
  for (const auto& piece : pieces) {
    if (const auto* placeholder = std::get_if<Placeholder>(&piece)) {
      all.push_back(*placeholder);
    }
  }
  return all;
}

absl::StatusOr<Placeholder> ParsePlaceholder(std::string_view text) {
  auto [first, rest] = SplitAt(text, " ");
  Placeholder parsed = {.text = std::string(text)};
  for (const auto& [name, function] : kFunctions) {
    if (first == name) parsed.function = function;
  }
  switch (parsed.function) {
    case Function::kValue:
      parsed.quantity = first;
      break;
    case Function::kBestSpeedup:
    case Function::kPaysUntil:
      parsed.quantity = "speedup";
      break;
    case Function::kLead:
      parsed.quantity = "time";
      std::tie(parsed.argument, rest) = SplitAt(rest, " ");
      break;
    case Function::kLeast:
    case Function::kWhich:
      std::tie(first, rest) = SplitAt(rest, " ");
      std::tie(parsed.quantity, parsed.argument) = SplitAt(first, "=");
      break;
    default:
      parsed.quantity = rest;
      parsed.selector.frees_other_axes = true;
      return parsed;
  }
  ASSIGN_OR_RETURN(parsed.selector, ParseSelector(rest));
  if (!parsed.selector.variants.empty()) return parsed;
  return absl::InvalidArgumentError(
      absl::StrCat("{", text, "} lacks a variant"));
}

absl::StatusOr<Sentence> ParseSentence(std::string_view text) {
  Sentence sentence;
  for (size_t open = 0;
       (open = text.find_first_of("{}")) != std::string_view::npos;) {
    const size_t close = text.find_first_of("{}", open + 1);
    if (text[open] != '{' || close == std::string_view::npos ||
        text[close] != '}') {
      return absl::InvalidArgumentError("its braces don't pair up");
    }
    sentence.pieces.emplace_back(std::string(text.substr(0, open)));
    std::string_view inside = text.substr(open + 1, close - open - 1);
    if (absl::ConsumePrefix(&inside, "if ")) {
      ASSIGN_OR_RETURN(sentence.conditions.emplace_back(),
                       ParseCondition(inside));
    } else {
      ASSIGN_OR_RETURN(sentence.pieces.emplace_back(),
                       ParsePlaceholder(inside));
    }
    text.remove_prefix(close + 1);
  }
  sentence.pieces.emplace_back(std::string(text));
  return sentence;
}

Selector LeaderOf(const Placeholder& lead) {
  Selector own = lead.selector;
  own.variants = {lead.argument};
  return own;
}

}  // namespace streamlab
