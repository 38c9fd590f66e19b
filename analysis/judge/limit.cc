#include "analysis/judge/limit.h"

#include <optional>
#include <string>

#include "common/diagnosis/breakdown.h"

namespace streamlab::analysis {
namespace {

using diagnosis::Cause;

// A time is near a bound if it is at most this multiple of it.
constexpr double kNear = 1.25;

// The share of the time that makes one cause the main one.
constexpr double kMost = 0.7;

// Issuing an operation takes at most this multiple of a launch and its wait.
constexpr double kSlowestLaunch = 1.5;

// A summary without a breakdown gives only the time in which the card was busy.
diagnosis::Breakdown BusyCategories(const Metrics& traced, bool pageable) {
  using enum diagnosis::Category;
  const auto metric = [&](const std::string& name) {
    const auto found = traced.find(name);
    return found == traced.end() ? 0 : found->second;
  };
  const auto ms = [&](const std::string& name) {
    return metric(name + "_fraction") * metric("span_ms");
  };
  diagnosis::Breakdown categories = {.bus_ms = pageable ? 0 : ms("copy")};
  categories[kFullKernels] = ms("full");
  categories[kOtherKernels] = ms("kernel") - ms("full");
  categories[pageable ? kPageableCopies : kPinnedCopies] =
      metric("span_ms") - ms("idle") - ms("kernel");
  return categories;
}

Cause TracedLimit(const TraceSummary* trace, double median_ms, bool pageable) {
  // A trace with holes is no evidence.
  if (trace == nullptr || (trace->metrics.contains("dropped_records") &&
                           trace->metrics.at("dropped_records") > 0)) {
    return Cause::kUnknown;
  }
  const std::optional<diagnosis::Breakdown> stored =
      diagnosis::BreakdownFrom(trace->metrics);
  const Cause found = FindLargestCause(
      stored.value_or(BusyCategories(trace->metrics, pageable)), median_ms);
  // Only a breakdown tells launches from the card's other idle time.
  return found == Cause::kLaunches && !stored ? Cause::kUnknown : found;
}

}  // namespace

Cause FindLimit(const Case& result, double median_ms, const TraceSummary* trace,
                double launch_ms) {
  const auto metric = [&](const std::string& name) {
    return result.Metric(name).value_or(0);
  };
  if (result.Label("processor") == "cpu") return Cause::kHostWork;
  if (median_ms <= 0) return Cause::kUnknown;

  // This comes first because a saturated card also stalls the issuing calls.
  const bool uses_bus = result.Label("floor") == "bus";
  if (median_ms <= kNear * metric("floor_ms") &&
      metric("floor_ms") <= kNear * metric("ceiling_ms")) {
    if (uses_bus) return Cause::kBus;
    if (result.Label("floor") == "memory") return Cause::kMemoryBandwidth;
  }
  const bool pageable = metric("pageable_bytes") > 0;
  const Cause traced = TracedLimit(trace, median_ms, pageable);
  // A traced host is slower, which can part small kernels that would overlap.
  if (traced != Cause::kUnknown && traced != Cause::kSmallKernels) {
    return traced;
  }

  // Where host_ms wasn't recorded, issue_ms includes the host's own work.
  const double most_for_launches_ms =
      kSlowestLaunch * metric("operations") * launch_ms;
  const bool may_be_host_work = !pageable && !result.Metric("host_ms") &&
                                most_for_launches_ms > 0 &&
                                metric("issue_ms") > most_for_launches_ms;
  const double issue_ms = may_be_host_work ? 0 : metric("issue_ms");
  if (issue_ms + metric("host_ms") >= kMost * median_ms) {
    if (pageable) return Cause::kPageableCopies;
    return metric("host_ms") > issue_ms ? Cause::kHostWork : Cause::kLaunches;
  }
  if (traced != Cause::kUnknown) return traced;
  // Issuing is not most of it, but is with the card's latency added.
  if (!pageable && issue_ms + launch_ms >= kMost * median_ms) {
    return Cause::kLaunches;
  }
  return Cause::kUnknown;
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
