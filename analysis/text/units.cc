#include "analysis/text/units.h"

#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/base/format.h"
#include "common/presentation/columns.h"

namespace streamlab::analysis {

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

Unit ChooseUnit(const ColumnInfo& metric, double largest) {
  const auto in = [&](std::string_view unit, double factor) {
    return Unit{absl::StrCat(metric.label, " (", unit, ")"), factor};
  };
  if (metric.unit == "ms") {
    if (largest < 1e-3) return in("ns", 1e6);
    if (largest < 1) return in("µs", 1e3);
    return largest < 1e4 ? in("ms", 1) : in("s", 1e-3);
  }
  if (metric.unit == "bytes") {
    if (largest < 1e6) return in("kB", 1e-3);
    return largest < 1e10 ? in("MB", 1e-6) : in("GB", 1e-9);
  }
  return metric.unit == "fraction" ? in("%", 100) : Unit{MetricTitle(metric)};
}

}  // namespace streamlab::analysis
