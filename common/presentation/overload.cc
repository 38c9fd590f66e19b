#include "common/presentation/overload.h"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/strings/match.h"
#include "absl/types/span.h"
#include "common/results/statistics.h"

namespace streamlab {
namespace {

// A stable queue may hold a request or two when the background stops. A backlog
// is both a large share of a sample's requests and more than those few.
constexpr double kBacklogFraction = 0.1;
constexpr double kBacklogRequests = 2;

// A stable queue may stay busy through the last quarter of a shorter sample.
constexpr size_t kLeastRequestsToGrow = 20;

// Whether at least half of the samples end in a quarter in which no request
// finds the queue empty. The first request of a sample always does, so twice
// its latency means a wait behind another. This finds a queue that grows too
// slowly to leave a backlog within one sample.
bool QueueKeepsGrowing(absl::Span<const double> latencies_ms, size_t samples) {
  const size_t requests = latencies_ms.size() / samples;
  if (requests < kLeastRequestsToGrow) return false;
  std::vector<double> first_ms;
  std::vector<double> least_at_end_ms;
  for (size_t i = 0; i < samples; ++i) {
    const auto sample = latencies_ms.subspan(i * requests, requests);
    first_ms.push_back(sample.front());
    least_at_end_ms.push_back(std::ranges::min(sample.last(requests / 4)));
  }
  const double queued_ms = 2 * Median(first_ms);
  return 2 * std::ranges::count_if(least_at_end_ms,
                                   [&](double ms) { return ms > queued_ms; }) >=
         std::ssize(least_at_end_ms);
}

}  // namespace

bool IsOverloaded(const Case& result) {
  const std::optional<double> late = result.Metric("late_fraction");
  const size_t samples = result.samples_ms.size();
  if (result.status != CaseStatus::kOk || !late || samples == 0) return false;
  const double late_in_each = *late *
                              static_cast<double>(result.latencies_ms.size()) /
                              static_cast<double>(samples);
  return (*late > kBacklogFraction && late_in_each >= kBacklogRequests) ||
         QueueKeepsGrowing(result.latencies_ms, samples);
}

bool IsVoidedByOverload(std::string_view metric, bool own, bool of_baseline) {
  if (of_baseline && (metric == "speedup" || metric.ends_with("_ratio") ||
                      metric.ends_with("_gain"))) {
    return true;
  }
  // A study may derive any metric from the latencies, so only those that are
  // known not to rest on them are kept.
  return own && metric != "late_fraction" && metric != "latency_count" &&
         metric != "operations" && metric != "startup_ms" &&
         !metric.ends_with("_bytes") && !absl::StrContains(metric, "_alone_ms");
}

}  // namespace streamlab
