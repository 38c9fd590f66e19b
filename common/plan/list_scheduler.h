#ifndef STREAMLAB_COMMON_PLAN_LIST_SCHEDULER_H_
#define STREAMLAB_COMMON_PLAN_LIST_SCHEDULER_H_

#include <limits>

#include "common/plan/dependencies.h"
#include "common/plan/placement.h"
#include "common/plan/plan.h"
#include "common/plan/program.h"

namespace streamlab::plan {

struct Policy {
  int streams = 1;
  // Tasks with a workspace keep to this many of them.
  int workspace_streams = kMaxStreams;
  // No task is launched this far ahead of one that comes before it in the
  // program. A short window holds less memory, and 1 keeps the program's order.
  int window = std::numeric_limits<int>::max();
  // Of the tasks that are ready, the one with the longest path left goes first,
  // or else the earliest in the program.
  bool critical_path_first = true;
};

// Whenever a stream comes free, puts the first ready task where it can start
// soonest. It takes each task to run at its speed alone.
Placement ListSchedule(const Program& program, const Dependencies& order,
                       const Policy& policy);

}  // namespace streamlab::plan

#endif  // STREAMLAB_COMMON_PLAN_LIST_SCHEDULER_H_
