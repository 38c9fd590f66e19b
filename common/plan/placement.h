#ifndef STREAMLAB_COMMON_PLAN_PLACEMENT_H_
#define STREAMLAB_COMMON_PLAN_PLACEMENT_H_

#include <algorithm>
#include <array>
#include <vector>

#include "common/plan/dependencies.h"
#include "common/plan/plan.h"

namespace streamlab::plan {

// For each stream, its last step that is known to have ended, or -1.
using VectorClock = std::array<int, kMaxStreams>;

inline constexpr VectorClock kNothingEnded = [] {
  VectorClock clock;
  clock.fill(-1);
  return clock;
}();

// What a task must follow.
struct Sources {
  VectorClock direct = kNothingEnded;   // Each stream's last predecessor.
  VectorClock implied = kNothingEnded;  // What has ended before those start.
};

// Tasks on streams, with no releases. No wait can be left out.
struct Placement {
  explicit Placement(const Dependencies& order)
      : step_of(order.tasks, -1),
        joined(order.predecessors.size() - order.tasks) {}

  // The tasks among the predecessors must have been placed, and the joins
  // passed.
  Sources SourcesOf(const std::vector<int>& predecessors) const;

  void PassJoin(int join, const std::vector<int>& predecessors) {
    joined[join - step_of.size()] = SourcesOf(predecessors).direct;
  }

  // Whether a task would gain, on that stream, an order that the program lacks.
  bool AddsOrder(const Sources& sources, int stream) const {
    return last[stream] >
           std::max(sources.direct[stream], sources.implied[stream]);
  }

  void Append(int task, const Sources& sources, int stream);

  std::vector<Step> steps;
  std::vector<VectorClock> at_start;  // By step.
  std::vector<int> step_of;           // By task, or -1.
  std::vector<VectorClock> joined;    // By join, its last predecessors.
  VectorClock last = kNothingEnded;   // Each stream's last step.
  int streams = 0;
};

}  // namespace streamlab::plan

#endif  // STREAMLAB_COMMON_PLAN_PLACEMENT_H_
