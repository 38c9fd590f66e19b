// A plan is what the planner gives: a program's tasks on streams, in launch
// order, with their waits and their memory.

#ifndef STREAMLAB_COMMON_PLAN_PLAN_H_
#define STREAMLAB_COMMON_PLAN_PLAN_H_

#include <cstdint>
#include <vector>

namespace streamlab::plan {

inline constexpr int kMaxStreams = 16;

// A step of a plan launches one task. Its stream waits, then takes regions back
// into its pool, then runs the task.
struct Step {
  int task = 0;
  int stream = 0;
  std::vector<int> waits;     // These are earlier steps, of other streams.
  std::vector<int> releases;  // These are regions.
};

// The streams start together, and the caller waits for all of them.
struct Plan {
  std::vector<Step> steps;
  int streams = 0;
  double predicted_ns = 0;
  // This is the sum of each stream's largest pool and its workspace. External
  // regions don't count.
  int64_t bytes = 0;
  int high_priority_stream = -1;  // It is -1 if there is none.
};

}  // namespace streamlab::plan

#endif  // STREAMLAB_COMMON_PLAN_PLAN_H_
