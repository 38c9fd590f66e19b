#include <algorithm>
#include <cstdint>
#include <unordered_map>
#include <utility>
#include <vector>

#include "common/diagnosis/history/costs.h"
#include "common/diagnosis/history/stages.h"
#include "common/results/statistics.h"
#include "common/timeline/graph_costs.h"

namespace streamlab::diagnosis {
namespace {

constexpr float kUnseen = -1;

// An operation can take this long after its call to reach the card.
constexpr int64_t kIssueToStartNs = 10'000;

// A trace shows an operation's latency or its gap, whichever came last. The
// other is taken to be the median of those that it does show.
void FillUnseen(History& history, float Action::* delay, float otherwise_ns) {
  std::vector<double> seen;
  for (const Action& action : history.actions) {
    if (action.role == Action::Role::kOperation && action.*delay != kUnseen &&
        action.*delay < kLongestOverheadNs) {
      seen.push_back(action.*delay);
    }
  }
  const float usual_ns =
      seen.empty() ? otherwise_ns : static_cast<float>(Median(seen));
  for (Action& action : history.actions) {
    if (action.*delay == kUnseen) action.*delay = usual_ns;
  }
}

}  // namespace

void MeasureOperations(const Timeline& timeline,
                       absl::Span<const Contention> contention,
                       History& history) {
  std::unordered_map<int32_t, int64_t> stream_ends_ns;
  ForEachAction(history, [&](int32_t index,
                             absl::Span<const Dependency> dependencies) {
    Action& action = history.actions[index];
    if (action.role != Action::Role::kOperation) return;
    const DeviceOperation& operation = timeline.operations[action.operation];
    const Contention& shared = contention[action.operation];
    int64_t& stream_end_ns =
        stream_ends_ns
            .try_emplace(operation.stream, history.steps.front().start_ns - 1)
            .first->second;
    int64_t free_ns = std::exchange(stream_end_ns, operation.end_ns);
    for (const Dependency& dependency : dependencies) {
      free_ns = std::max(
          free_ns,
          timeline.operations[history.actions[dependency.source].operation]
              .end_ns);
    }
    const int64_t issued_ns =
        action.call == kNoIndex
            ? action.at_ns
            : std::min(timeline.calls[action.call].end_ns, operation.start_ns);
    // The kernels of a graph are all issued at once.
    const int64_t margin_ns =
        action.call == kNoIndex ||
                CallKind(timeline, action) == HostCall::Kind::kGraphLaunch
            ? 0
            : kIssueToStartNs;
    const bool queued =
        free_ns > action.at_ns && free_ns >= issued_ns + margin_ns;
    auto delay_ns = static_cast<float>(std::max<int64_t>(
        0, operation.start_ns - (queued ? free_ns : action.at_ns)));
    // Time for which other work ran is the simulator's to explain.
    if (delay_ns > kLongestOverheadNs) {
      delay_ns = std::clamp(
          static_cast<float>(operation.start_ns - history.window.start_ns),
          0.0F, std::min(delay_ns, shared.idle_ns));
    }
    action.queued = queued;
    action.alone_ns = shared.alone_ns;
    action.latency_ns = action.call == kNoIndex ? 0 : kUnseen;
    action.gap_ns = kUnseen;
    (queued ? action.gap_ns : action.latency_ns) = delay_ns;
  });
  FillUnseen(history, &Action::latency_ns, kLaunchAndWaitNs / 2);
  FillUnseen(history, &Action::gap_ns, kGraphGapNs);
}

}  // namespace streamlab::diagnosis
