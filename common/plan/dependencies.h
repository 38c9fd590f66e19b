#ifndef STREAMLAB_COMMON_PLAN_DEPENDENCIES_H_
#define STREAMLAB_COMMON_PLAN_DEPENDENCIES_H_

#include <vector>

#include "common/plan/program.h"

namespace streamlab::plan {

// The order that any plan must keep, by task. Its transitive closure has every
// pair that shares a byte which one of them writes, every pair with an opaque
// task, and each block's allocation before its other uses.
struct Dependencies {
  std::vector<std::vector<int>> predecessors;  // Sorted.
  std::vector<std::vector<int>> successors;
  // The longest path from the task's start to the program's end.
  std::vector<double> remaining_ns;
};

Dependencies FindDependencies(const Program& program);

}  // namespace streamlab::plan

#endif  // STREAMLAB_COMMON_PLAN_DEPENDENCIES_H_
