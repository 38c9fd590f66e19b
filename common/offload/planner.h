// The planner chooses which weights stay on the card, and which are packed.
//
// It first tries plans that spread the streamed weights evenly over a call's
// time, for several sizes of ring and of weight. Then it changes the best of
// them a weight or two at a time. The simulator judges each plan.

#ifndef STREAMLAB_COMMON_OFFLOAD_PLANNER_H_
#define STREAMLAB_COMMON_OFFLOAD_PLANNER_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "common/offload/prediction.h"
#include "common/offload/problem.h"

namespace streamlab::offload {

struct Solution {
  Plan plan;
  Layout layout;
  Prediction prediction;
};

// Returns the fastest plan that it finds, proved. A problem always gets the
// same plan. Fails with ResourceExhausted if the budget is under LeastBudget.
absl::StatusOr<Solution> Solve(const Problem& problem);

// Returns about the least budget at which a call takes no more than 2% longer
// than with every weight on the card. It ignores the problem's own budget.
int64_t BudgetOfFreeStreaming(Problem problem);

}  // namespace streamlab::offload

#endif  // STREAMLAB_COMMON_OFFLOAD_PLANNER_H_
