#include "analysis/judge/limit.h"

#include <optional>
#include <string>
#include <string_view>

#include "common/diagnosis/breakdown.h"

namespace streamlab::analysis {
namespace {

// A time is near a bound if it is at most this multiple of it.
constexpr double kNear = 1.25;

// The share of the time that makes one cause the main one.
constexpr double kMost = 0.7;

// Issuing an operation takes at most this multiple of a launch and its wait.
constexpr double kSlowestLaunch = 1.5;

// A summary without a breakdown gives only the time in which the card was busy.
diagnosis::Breakdown BusyParts(const Metrics& traced, bool pageable) {
  using enum diagnosis::Part;
  const auto metric = [&](const std::string& name) {
    const auto found = traced.find(name);
    return found == traced.end() ? 0 : found->second;
  };
  const auto ms = [&](const std::string& name) {
    return metric(name + "_fraction") * metric("span_ms");
  };
  diagnosis::Breakdown parts = {.bus_ms = pageable ? 0 : ms("copy")};
  parts[kFullKernels] = ms("full");
  parts[kOtherKernels] = ms("kernel") - ms("full");
  parts[pageable ? kPageableCopies : kPinnedCopies] =
      metric("span_ms") - ms("idle") - ms("kernel");
  return parts;
}

std::optional<Limit> TracedLimit(const TraceSummary* trace, double median_ms,
                                 bool pageable) {
  // A trace with holes is no evidence.
  if (trace == nullptr || (trace->metrics.contains("dropped_records") &&
                           trace->metrics.at("dropped_records") > 0)) {
    return std::nullopt;
  }
  const std::optional<diagnosis::Breakdown> stored =
      diagnosis::BreakdownFrom(trace->metrics);
  const std::optional<diagnosis::Bottleneck> found = FindBottleneck(
      stored.value_or(BusyParts(trace->metrics, pageable)), median_ms);
  if (!found) return std::nullopt;
  using enum diagnosis::Bottleneck;
  switch (*found) {
    case kSmsFull:
      return Limit::kSmsFull;
    case kSmallKernels:
      return Limit::kSmallKernels;
    case kBus:
      return Limit::kBus;
    case kPageableCopies:
    case kHostWork:
      return Limit::kHost;
    case kSyncs:
      return Limit::kSyncs;
    case kLaunches:
      return stored ? std::optional(Limit::kLaunches) : std::nullopt;
  }
  return std::nullopt;
}

}  // namespace

std::string_view ToString(Limit limit) {
  constexpr std::string_view kNames[] = {
      "launches", "SMs full",      "memory bandwidth", "bus",
      "host",     "small kernels", "host waits",       "unknown"};
  return kNames[static_cast<int>(limit)];
}

std::string_view ToPhrase(Limit limit) {
  constexpr std::string_view kPhrases[] = {"launches",
                                           "SMs that are already full",
                                           "memory bandwidth",
                                           "the bus",
                                           "the host",
                                           "kernels too small to fill the SMs",
                                           "the host's waits for the card",
                                           "something unknown"};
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
  const std::optional<Limit> traced = TracedLimit(trace, median_ms, pageable);
  // A traced host is slower, which can part small kernels that would overlap.
  if (traced && traced != Limit::kSmallKernels) return *traced;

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
  if (traced) return *traced;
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
