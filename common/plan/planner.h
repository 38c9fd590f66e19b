// Searches for the fastest ways to run a program on streams, as one CUDA graph.

#ifndef STREAMLAB_COMMON_PLAN_PLANNER_H_
#define STREAMLAB_COMMON_PLAN_PLANNER_H_

#include <cstdint>
#include <limits>
#include <vector>

#include "absl/status/statusor.h"
#include "common/plan/plan.h"
#include "common/plan/program.h"

namespace streamlab::plan {

struct Limits {
  int streams = kMaxStreams;
  int64_t bytes = std::numeric_limits<int64_t>::max();  // See Plan::bytes.
};

struct Plans {
  // No plan is faster than this.
  double BoundNs() const {
    return critical_path_ns > work_ns ? critical_path_ns : work_ns;
  }

  // One stream, in program order, whatever memory that takes.
  Plan serial;
  // Within the limits, and predicted to beat `serial`. The fastest is first,
  // and each of the rest is the first with its number of streams, or has fewer
  // streams or less memory than each before it.
  std::vector<Plan> parallel;
  double critical_path_ns = 0;
  // Of the SMs or of a copy engine, whichever has the most to do.
  double work_ns = 0;
};

// Every plan has passed Prove(). The error is for a program or limits that make
// no sense.
absl::StatusOr<Plans> MakePlans(const Program& program,
                                const Limits& limits = {});

// The proved plan of PlaceGreedily(), whatever memory it takes.
absl::StatusOr<Plan> MakeGreedyPlan(const Program& program);

}  // namespace streamlab::plan

#endif  // STREAMLAB_COMMON_PLAN_PLANNER_H_
