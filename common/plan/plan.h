// What the planner gives: a program's tasks on streams, in launch order.

#ifndef STREAMLAB_COMMON_PLAN_PLAN_H_
#define STREAMLAB_COMMON_PLAN_PLAN_H_

#include <cstdint>
#include <vector>

namespace streamlab::plan {

inline constexpr int kMaxStreams = 16;

// Its stream waits, then takes blocks back into its pool, then runs the task.
struct Step {
  int task = 0;
  int stream = 0;
  std::vector<int> waits;     // Earlier steps, of other streams.
  std::vector<int> releases;  // Blocks.
};

// The streams start together, and the caller waits for all of them.
struct Plan {
  std::vector<Step> steps;
  int streams = 0;
  double predicted_ns = 0;
  // The sum of each stream's largest pool and its workspace. External blocks
  // don't count.
  int64_t bytes = 0;
  int high_priority_stream = -1;  // If there is one.
};

}  // namespace streamlab::plan

#endif  // STREAMLAB_COMMON_PLAN_PLAN_H_
