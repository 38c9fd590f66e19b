#ifndef STREAMLAB_COMMON_PLAN_DEPENDENCIES_H_
#define STREAMLAB_COMMON_PLAN_DEPENDENCIES_H_

#include <vector>

#include "common/plan/program.h"

namespace streamlab::plan {

// Dependencies is the order that any plan must keep, as a graph. Its transitive
// closure has every pair of tasks that share a byte which one of them writes,
// every pair with an opaque task, and each region's allocation before its other
// uses.
//
// The first nodes are the tasks, and the rest are joins. A join does nothing,
// and ends when its predecessors have. With one, n tasks that each follow n
// others take 2n edges and not n * n. It follows only joins with lower numbers,
// and only tasks that come before any task that follows it.
struct Dependencies {
  bool IsJoin(int node) const { return node >= tasks; }

  int tasks = 0;
  std::vector<std::vector<int>> predecessors;  // Each list is sorted.
  std::vector<std::vector<int>> successors;
  // This is the longest path from the node's start to the program's end.
  std::vector<double> remaining_ns;
};

// A set of more than `most_unjoined` readers or writers gets a join.
Dependencies FindDependencies(const Program& program, int most_unjoined = 32);

}  // namespace streamlab::plan

#endif  // STREAMLAB_COMMON_PLAN_DEPENDENCIES_H_
