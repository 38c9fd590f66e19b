#include "common/presentation/published_value.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "common/base/status_macros.h"
#include "common/presentation/columns.h"
#include "common/presentation/spelling.h"
#include "re2/re2.h"

namespace streamlab {
namespace {

// A number and its unit, in two groups.
constexpr char kAmount[] = R"(([-+]?(?:\d+(?:[.,]\d+)*|\.\d+)(?:e[-+]?\d+)?) ?)"
                           R"((x|times|-?fold|%|per ?cent|ns|us|ms|s)?)";

// "up to" gives their best result, which counts as their value.
constexpr char kRoughly[] =
    R"((?:(?:~|=|x|about|approx\.?|approximately|around|roughly|near|nearly|)"
    R"(almost|circa|ca?\.|exactly|up to|from|between) ?)*)";

constexpr char kBound[] =
    "(?:[<>]=?|over|under|above|below|at least|at most|(?:more|less) than) ?";

// The words of the patterns above that are long enough to know a slip for.
constexpr std::string_view kValueWords[] = {
    "about",   "approx", "approximately", "around",  "roughly",
    "near",    "nearly", "almost",        "between", "times",
    "percent", "faster", "upto",          "to"};

// Lower case, in ASCII, and without a remark in brackets or a full stop.
std::string PlainSpelling(std::string_view theirs) {
  std::string text =
      absl::StrReplaceAll(absl::AsciiStrToLower(theirs), {{"×", "x"},
                                                          {"✕", "x"},
                                                          {"–", "-"},
                                                          {"—", "-"},
                                                          {"−", "-"},
                                                          {"‑", "-"},
                                                          {"≈", "~"},
                                                          {"∼", "~"},
                                                          {"≃", "~"},
                                                          {"～", "~"},
                                                          {"≥", ">="},
                                                          {"≤", "<="},
                                                          {"±", "+/-"},
                                                          {"µ", "u"},
                                                          {"μ", "u"},
                                                          {"％", "%"}});
  RE2::GlobalReplace(&text, R"([\s\p{Z}]+)", " ");
  RE2::Replace(&text, R"(( \([^()]*\))?\.? ?$)", "");
  absl::StripAsciiWhitespace(&text);
  return text;
}

absl::StatusOr<double> ReadDigits(std::string digits) {
  if (RE2::FullMatch(digits, R"([-+]?[1-9]\d{0,2},\d{3})")) {
    return absl::InvalidArgumentError(absl::StrCat(
        "may mean ", absl::StrReplaceAll(digits, {{",", "."}}), " or ",
        absl::StrReplaceAll(digits, {{",", ""}}), "; write one of those"));
  }
  const bool has_thousands =
      RE2::FullMatch(digits, R"([-+]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?)");
  absl::StrReplaceAll({{",", has_thousands ? "" : "."}}, &digits);
  double number = 0;
  if (absl::SimpleAtod(digits, &number) && std::isfinite(number)) return number;
  return absl::InvalidArgumentError("is not a number");
}

// The factor from their unit to ours. There is none from a time to a non-time.
std::optional<double> FactorOf(const std::string& unit, const Claim& claim) {
  if (unit == "%" || unit.starts_with("per")) return 0.01;
  if (unit != "ns" && unit != "us" && unit != "ms" && unit != "s") return 1;
  const std::string ours = claim.value.substr(0, claim.value.find(' '));
  if (!claim.over.empty() || MetricInfo(ours).unit != "ms") return std::nullopt;
  return unit == "ns" ? 1e-6 : unit == "us" ? 1e-3 : unit == "ms" ? 1 : 1e3;
}

// Whether `text` has a word that is not in any spelling of a value.
bool IsPhrase(std::string_view text) {
  static constexpr LazyRE2 kWord = {R"((\pL{2,}))"};
  for (std::string word; RE2::FindAndConsume(&text, *kWord, &word);) {
    if (!RE2::FullMatch(word, absl::StrCat("x+|up|fold|", kBound)) &&
        std::ranges::none_of(kValueWords, [&](std::string_view known) {
          return IsSlipFor(word, known);
        })) {
      return true;
    }
  }
  return false;
}

}  // namespace

absl::StatusOr<PublishedValue> ReadPublishedValue(const Claim& claim) {
  const std::string text = PlainSpelling(claim.theirs);
  if (std::ranges::none_of(text, absl::ascii_isdigit) ||
      RE2::FullMatch(text, absl::StrCat(kBound, kRoughly, kAmount)) ||
      RE2::FullMatch(text,
                     absl::StrCat(kAmount, R"((?:\+| or more| or less))"))) {
    return PublishedValue();
  }
  std::string digits[2];
  std::string units[2];
  std::string joint;
  std::string sense;
  if (!RE2::FullMatch(
          text,
          absl::StrCat(kRoughly, kAmount, R"((?: ?(-+|~|to|and|\+/?-) ?)",
                       kRoughly, kAmount, ")?",
                       "(?: (faster|as fast|speed-? ?up|slower|more|less))?"),
          &digits[0], &units[0], &joint, &digits[1], &units[1], &sense) ||
      (joint == "and" && !text.starts_with("between"))) {
    if (IsPhrase(text)) return PublishedValue{.has_unread_number = true};
    return absl::InvalidArgumentError(
        "is not a number or a range; write it like 1.79, about 1.8 or 1.5 to "
        "2");
  }
  if (units[0].empty()) units[0] = units[1];
  if (joint.empty() || joint.starts_with('+')) {  // "1.8 ± 0.1" is 1.8.
    digits[1] = digits[0];
    units[1] = units[0];
  }
  if (units[1].empty()) units[1] = units[0];
  double ends[2] = {};
  bool is_percent = false;
  for (const int i : {0, 1}) {
    const std::optional<double> factor = FactorOf(units[i], claim);
    if (!factor) return PublishedValue{.has_unread_number = true};
    is_percent |= units[i] == "%" || units[i].starts_with("per");
    ASSIGN_OR_RETURN(ends[i], ReadDigits(digits[i]));
    ends[i] *= *factor;
  }
  const Interval range = {std::ranges::min(ends), std::ranges::max(ends)};
  // "40%" may be a share of 0.4, or a gain of 1.4. It is a share where the
  // claim's own rule accepts that.
  if (is_percent && (!sense.empty() || claim.value.starts_with("speedup ") ||
                     digits[0].starts_with('+') ||
                     !(claim.Admits(range.low) || claim.Admits(range.high)))) {
    return absl::InvalidArgumentError(
        "may be a share or a change; write the ratio itself, like 0.4 or 1.4");
  }
  if (sense == "slower" || sense == "less") {
    return absl::InvalidArgumentError(
        "may mean that ratio or its inverse; write the ratio itself");
  }
  return PublishedValue{range};
}

}  // namespace streamlab
