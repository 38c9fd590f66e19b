#include "analysis/judge/limit.h"

#include <optional>
#include <string>
#include <string_view>

namespace streamlab::analysis {
namespace {

// A time is near a bound if it is at most this multiple of it.
constexpr double kNear = 1.25;

// The share of the time that makes one cause the main one.
constexpr double kMost = 0.7;

// Issuing an operation takes at most this multiple of a launch and its wait.
constexpr double kSlowestLaunch = 1.5;

// A trace with holes is no evidence.
double Traced(const TraceSummary* trace, const std::string& name) {
  const auto metric = [&](const std::string& key) {
    const auto found = trace->metrics.find(key);
    return found == trace->metrics.end() ? 0 : found->second;
  };
  return trace == nullptr || metric("dropped_records") > 0 ? 0 : metric(name);
}

}  // namespace

std::string_view ToString(Limit limit) {
  constexpr std::string_view kNames[] = {
      "launches", "SMs full", "memory bandwidth", "bus", "host", "unknown"};
  return kNames[static_cast<int>(limit)];
}

std::string_view ToPhrase(Limit limit) {
  constexpr std::string_view kPhrases[] = {
      "launches", "SMs that are already full", "memory bandwidth", "the bus",
      "the host", "something unknown"};
  return kPhrases[static_cast<int>(limit)];
}

Limit FindLimit(const Case& result, double median_ms, const TraceSummary* trace,
                double launch_ms) {
  const auto metric = [&](const std::string& name) {
    return result.Metric(name).value_or(0);
  };
  if (result.Label("processor") == "cpu") return Limit::kHost;
  if (median_ms <= 0) return Limit::kUnknown;

  // This comes first because a saturated card also stalls the issuing calls.
  const bool uses_bus = result.Label("floor") == "bus";
  if (median_ms <= kNear * metric("floor_ms") &&
      metric("floor_ms") <= kNear * metric("ceiling_ms")) {
    if (uses_bus) return Limit::kBus;
    if (result.Label("floor") == "memory") return Limit::kMemory;
  }
  const bool pageable = metric("pageable_bytes") > 0;
  // Where host_ms wasn't recorded, issue_ms includes the host's own work.
  const double most_for_launches_ms =
      kSlowestLaunch * metric("operations") * launch_ms;
  const bool may_be_host_work = !pageable && !result.Metric("host_ms") &&
                                most_for_launches_ms > 0 &&
                                metric("issue_ms") > most_for_launches_ms;
  const double issue_ms = may_be_host_work ? 0 : metric("issue_ms");
  if (issue_ms + metric("host_ms") >= kMost * median_ms) {
    return pageable || metric("host_ms") > issue_ms ? Limit::kHost
                                                    : Limit::kLaunches;
  }
  if (Traced(trace, "full_fraction") >= kMost) return Limit::kSmsFull;
  if (uses_bus && !pageable && Traced(trace, "copy_fraction") >= kMost) {
    return Limit::kBus;
  }
  // Issuing is not most of it, but is with the card's latency added.
  if (!pageable && issue_ms + launch_ms >= kMost * median_ms) {
    return Limit::kLaunches;
  }
  return Limit::kUnknown;
}

std::optional<FloorGap> CheckFloor(const Case& result, double launch_ms) {
  const double floor = result.Metric("floor_ms").value_or(0);
  const double ceiling = result.Metric("ceiling_ms").value_or(0);
  if (floor <= 0 || ceiling <= 0) return std::nullopt;
  if (floor <= (1 + kFloorTolerance) * ceiling) return FloorGap::kSmall;
  return floor - ceiling <=
                 result.Metric("floor_operations").value_or(0) * launch_ms
             ? FloorGap::kLaunchLatency
             : FloorGap::kUnexplained;
}

}  // namespace streamlab::analysis
