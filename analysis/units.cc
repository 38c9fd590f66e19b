#include "analysis/units.h"

#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "common/base/format.h"

namespace streamlab::analysis {

std::string MetricTitle(std::string_view name) {
  const bool rate = absl::ConsumeSuffix(&name, "_per_s");
  for (const std::string_view suffix : {"_ms", "_bytes", "_fraction"}) {
    if (!rate && absl::ConsumeSuffix(&name, suffix)) break;
  }
  return absl::StrReplaceAll(absl::StrCat(name, rate ? "/s" : ""),
                             {{"gb/s", "GB/s"}, {"_", " "}});
}

std::string SpellMetric(std::string_view name, double value) {
  if (!name.ends_with("_per_s")) return FormatMetric(name, value);
  const std::string title = MetricTitle(name);
  return absl::StrCat(FormatMetric(name, value), " ",
                      title.substr(title.rfind(' ') + 1));
}

std::string FormatSpeedup(const Estimate& speedup) {
  if (!speedup.interval) return FormatRatio(speedup.value);
  return absl::StrCat(FormatRatio(speedup.value), " (",
                      FormatNumber(speedup.interval->low), "–",
                      FormatNumber(speedup.interval->high), ")");
}

std::string JoinWords(std::vector<std::string> words) {
  std::erase(words, "");
  return absl::StrJoin(words, ", ");
}

std::string Count(size_t count, std::string_view noun) {
  return absl::StrCat(count, " ", noun, count == 1 ? "" : "s");
}

Unit ChooseUnit(std::string_view name, double largest) {
  const auto in = [&](std::string_view unit, double factor) {
    return Unit{absl::StrCat(MetricTitle(name), " (", unit, ")"), factor};
  };
  if (name.ends_with("_ms")) {
    if (largest < 1e-3) return in("ns", 1e6);
    if (largest < 1) return in("µs", 1e3);
    return largest < 1e4 ? in("ms", 1) : in("s", 1e-3);
  }
  if (name.ends_with("_bytes")) {
    if (largest < 1e6) return in("kB", 1e-3);
    return largest < 1e10 ? in("MB", 1e-6) : in("GB", 1e-9);
  }
  return name.ends_with("_fraction") ? in("%", 100) : Unit{MetricTitle(name)};
}

}  // namespace streamlab::analysis
