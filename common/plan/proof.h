#ifndef STREAMLAB_COMMON_PLAN_PROOF_H_
#define STREAMLAB_COMMON_PLAN_PROOF_H_

#include "absl/status/status.h"
#include "common/plan/plan.h"
#include "common/plan/program.h"

namespace streamlab::plan {

// Proves, for every timing that CUDA allows, that the plan runs each task once,
// keeps the program's order of every conflicting pair, and reuses no block
// while it is live. The error names the first fault.
//
// It shares no logic with the planner: the order is the schedule checker's.
absl::Status Prove(const Program& program, const Plan& plan);

}  // namespace streamlab::plan

#endif  // STREAMLAB_COMMON_PLAN_PROOF_H_
