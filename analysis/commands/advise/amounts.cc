#include "analysis/commands/advise/amounts.h"

#include <cmath>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "common/base/status_macros.h"
#include "re2/re2.h"

namespace streamlab::analysis {
namespace {

struct Amount {
  double number = 0;
  std::string unit;  // In lower case.
};

absl::StatusOr<Amount> Split(std::string_view typed,
                             std::string_view examples) {
  // Commas only between thousands, so that "1,5 GB" is not taken for 15.
  static constexpr LazyRE2 kAmount = {
      R"(\+?((?:[1-9]\d{0,2}(?:[,_]\d{3})+|\d*)(?:\.\d*)?(?:e[-+]?\d+)?)\s*([a-z]*))"};
  // Text pasted from a page has no-break spaces, and two kinds of mu.
  const std::string text = absl::AsciiStrToLower(absl::StrReplaceAll(
      typed,
      {{"\u00A0", " "}, {"\u202F", " "}, {"\u00B5", "u"}, {"\u03BC", "u"}}));
  const std::string_view trimmed = absl::StripAsciiWhitespace(text);
  if (trimmed.starts_with('-')) {
    return absl::InvalidArgumentError("it can't be negative");
  }
  Amount amount;
  std::string digits;
  if (!RE2::FullMatch(trimmed, *kAmount, &digits, &amount.unit) ||
      !absl::SimpleAtod(absl::StrReplaceAll(digits, {{",", ""}, {"_", ""}}),
                        &amount.number)) {
    return absl::InvalidArgumentError("write it like " + std::string(examples));
  }
  return amount;
}

}  // namespace

absl::StatusOr<double> ParseBytes(std::string_view typed) {
  ASSIGN_OR_RETURN(const Amount amount, Split(typed, "400MB, 1.5 GiB or 4e8"));
  std::string prefix;
  std::string binary;
  if (!RE2::FullMatch(amount.unit, "(?:([kmgt])(i?))?(?:b|bytes?)?", &prefix,
                      &binary)) {
    return absl::InvalidArgumentError(
        "unknown unit; use B, kB, MB, GB, TB, KiB, MiB, GiB or TiB");
  }
  const size_t power =
      prefix.empty() ? 0 : std::string_view("kmgt").find(prefix) + 1;
  const double bytes =
      amount.number * std::pow(binary.empty() ? 1000 : 1024, power);
  if (bytes > 1e15) {
    return absl::InvalidArgumentError("over the limit of 1000 TB");
  }
  if (power == 0 && bytes != std::trunc(bytes)) {
    return absl::InvalidArgumentError(
        "not a whole number of bytes; is the unit missing?");
  }
  return std::round(bytes);
}

absl::StatusOr<double> ParseMilliseconds(std::string_view typed) {
  ASSIGN_OR_RETURN(const Amount amount, Split(typed, "5ms, 250 us or 1.5 s"));
  if (amount.number == 0 && amount.unit.empty()) return 0.0;
  constexpr std::pair<const char*, double> kUnits[] = {
      {"n(s|sec|anoseconds?)", 1e-6},
      {"us|usec|microseconds?", 1e-3},
      {"m(s|sec|illiseconds?)", 1},
      {"s|secs?|seconds?", 1e3}};
  for (const auto& [spellings, factor] : kUnits) {
    if (!RE2::FullMatch(amount.unit, spellings)) continue;
    if (amount.number * factor > 86'400e3) {
      return absl::InvalidArgumentError("over the limit of a day");
    }
    return amount.number * factor;
  }
  return absl::InvalidArgumentError(
      "a time needs one of the units ns, us, ms and s");
}

absl::StatusOr<int64_t> ParseCount(std::string_view typed, int64_t most) {
  ASSIGN_OR_RETURN(const Amount amount, Split(typed, "64"));
  if (!amount.unit.empty() || amount.number != std::trunc(amount.number) ||
      amount.number < 1 || amount.number > static_cast<double>(most)) {
    return absl::InvalidArgumentError(
        absl::StrCat("needs a whole number from 1 to ", most));
  }
  return static_cast<int64_t>(amount.number);
}

absl::StatusOr<BusRates> ParseBusRates(std::string_view typed) {
  std::vector<double> rates;
  for (std::string text :
       std::vector<std::string>(absl::StrSplit(typed, ','))) {
    if (RE2::PartialMatch(text, R"([MG]b(/s|ps)|bit)")) {
      return absl::InvalidArgumentError("that is in bits; give GB/s");
    }
    RE2::Replace(&text, R"((?i)(/s(ec)?|ps)\s*$)", "");
    ASSIGN_OR_RETURN(const Amount amount,
                     Split(text, "16, 16GB/s or 25,24,20"));
    ASSIGN_OR_RETURN(const double bytes,
                     ParseBytes(amount.unit.empty() ? text + "GB" : text));
    if (bytes == 0) return absl::InvalidArgumentError("a rate must be above 0");
    rates.push_back(bytes / 1e9);
  }
  if (rates.size() == 1) return BusRates{rates[0], rates[0], rates[0]};
  if (rates.size() == 3) return BusRates{rates[0], rates[1], rates[2]};
  return absl::InvalidArgumentError("give one rate, or three as UP,DOWN,BOTH");
}

}  // namespace streamlab::analysis
