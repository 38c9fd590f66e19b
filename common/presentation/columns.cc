#include "common/presentation/columns.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "common/base/format.h"

namespace streamlab {
namespace {

struct HarnessMetric {
  std::string_view name;
  const char* label;
  const char* unit;
};

// docs/results.md says what each one measures.
constexpr HarnessMetric kHarnessMetrics[] = {
    {"time", "median time", "ms"},
    {"speedup", "speed-up over the baseline", "ratio"},
    {"floor_ratio", "time over the floor", "ratio"},
    {"floor", "time over the floor", "ratio"},
    {"issue_ms", "issuing", "ms"},
    {"host_ms", "host's work", "ms"},
    {"cpu_ms", "CPU time", "ms"},
    {"executions", "executions in a sample", ""},
    {"startup_ms", "start-up", "ms"},
    {"graph_build_ms", "building the graph", "ms"},
    {"floor_ms", "floor", "ms"},
    {"ceiling_ms", "time at the ceiling", "ms"},
    {"arithmetic_ms", "arithmetic", "ms"},
    {"busy_cores", "busy cores", ""},
    {"operations", "operations", ""},
    {"floor_operations", "floor's operations", ""},
    {"pageable_bytes", "pageable traffic", "bytes"},
    {"peak_device_bytes", "peak device memory", "bytes"},
    {"peak_pinned_bytes", "peak pinned memory", "bytes"},
    {"worker_device_bytes", "device memory per worker", "bytes"},
    {"worker_host_bytes", "host memory per worker", "bytes"},
    {"p50_ms", "p50 latency", "ms"},
    {"p99_ms", "p99 latency", "ms"},
    {"latency_count", "latencies", ""},
    {"background_fraction", "background's rate kept", "fraction"},
    {"late_fraction", "ended after the background", "fraction"},
    {"runs", "runs", ""},
    {"wrong_fraction", "wrong runs", "fraction"},
    {"span_ms", "traced span", "ms"},
    {"overlap_fraction", "overlap", "fraction"},
    {"idle_fraction", "idle", "fraction"},
    {"idle_gaps", "idle gaps", ""},
    {"longest_idle_ms", "longest idle gap", "ms"},
    {"kernel_fraction", "kernels running", "fraction"},
    {"copy_fraction", "copies running", "fraction"},
    {"full_fraction", "SMs full", "fraction"},
};

// These read well under their own names.
constexpr std::string_view kOtherHarnessNames[] = {"processor",
                                                   "checked",
                                                   "l2",
                                                   "workers",
                                                   "traced",
                                                   "disturbed",
                                                   "output",
                                                   "error",
                                                   "interleaved",
                                                   "timed_apart",
                                                   "language",
                                                   "measured_again",
                                                   "verified",
                                                   "unverified",
                                                   "recommendation",
                                                   "recommendation_with_code",
                                                   "records",
                                                   "dropped_records",
                                                   "processes"};

const HarnessMetric* FindHarnessMetric(std::string_view name) {
  const auto* found =
      std::ranges::find(kHarnessMetrics, name, &HarnessMetric::name);
  return found == std::end(kHarnessMetrics) ? nullptr : found;
}

ColumnInfo InferFromSuffix(std::string_view name) {
  const auto words = [](std::string_view text) {
    return absl::StrReplaceAll(text, {{"gb/s", "GB/s"}, {"_", " "}});
  };
  if (name.ends_with("_gain")) return {words(name), "ratio"};
  if (absl::ConsumeSuffix(&name, "_per_s")) {
    const std::string label = words(absl::StrCat(name, "/s"));
    return {label, label.substr(label.rfind(' ') + 1)};
  }
  for (const std::string unit : {"ms", "bytes", "fraction"}) {
    if (absl::ConsumeSuffix(&name, "_" + unit)) return {words(name), unit};
  }
  return {words(name)};
}

bool IsScaled(std::string_view unit) {
  return unit == "ms" || unit == "bytes" || unit == "fraction" ||
         unit == "ratio";
}

}  // namespace

ColumnInfo AxisInfo(const std::string& name, const Presentation& shown) {
  return shown.axis_info.contains(name) ? shown.axis_info.at(name)
                                        : ColumnInfo{name};
}

ColumnInfo MetricInfo(const std::string& name, const Presentation& shown) {
  if (shown.metric_info.contains(name)) return shown.metric_info.at(name);
  const HarnessMetric* known = FindHarnessMetric(name);
  return known != nullptr ? ColumnInfo{known->label, known->unit}
                          : InferFromSuffix(name);
}

bool IsDeclared(const std::string& name, const Presentation& shown) {
  return shown.metric_info.contains(name) ||
         FindHarnessMetric(name) != nullptr ||
         std::ranges::count(kOtherHarnessNames, name) > 0;
}

std::string MetricTitle(const ColumnInfo& metric) {
  return IsScaled(metric.unit) || metric.label.ends_with(metric.unit)
             ? metric.label
             : AxisTitle(metric);
}

std::string AxisTitle(const ColumnInfo& axis) {
  return axis.unit.empty() ? axis.label
                           : absl::StrCat(axis.label, " (", axis.unit, ")");
}

std::string FormatMetric(std::string_view unit, double value) {
  if (value < 0) return "-" + FormatMetric(unit, -value);
  if (unit == "ms") return FormatMs(value);
  if (unit == "bytes") return FormatBytes(value);
  if (unit == "ratio") return FormatRatio(value);
  if (unit == "fraction") {
    // "0%" is kept for none at all, which is what a serial variant must show.
    return value > 0 && value < 0.01 ? "under 1%"
                                     : absl::StrFormat("%.0f%%", 100 * value);
  }
  return value < 100 && value == std::trunc(value) ? absl::StrCat(value)
                                                   : FormatNumber(value);
}

std::string SpellMetric(std::string_view unit, double value) {
  const std::string number = FormatMetric(unit, value);
  return unit.empty() || IsScaled(unit) ? number
                                        : absl::StrCat(number, " ", unit);
}

std::string WhyUntimed(const Case& result) {
  return absl::StrCat(
      ToString(result.status),
      result.status == CaseStatus::kObserved ? ", and wrong on purpose: "
                                             : ": ",
      result.reason.empty() ? "no reason was recorded" : result.reason);
}

}  // namespace streamlab
