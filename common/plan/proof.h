// The proof checks a plan against the program that it was made from.

#ifndef STREAMLAB_COMMON_PLAN_PROOF_H_
#define STREAMLAB_COMMON_PLAN_PROOF_H_

#include "absl/status/status.h"
#include "common/plan/plan.h"
#include "common/plan/program.h"

namespace streamlab::plan {

// Proves, for every timing that CUDA allows, that the plan runs each task once,
// keeps the program's order of every conflicting pair, and reuses no region
// while it is live. The error names the first fault.
//
// It shares no logic with the planner. It lowers the plan to a list of steps,
// and the checker that reads schedules judges that list.
absl::Status Prove(const Program& program, const Plan& plan);

}  // namespace streamlab::plan

#endif  // STREAMLAB_COMMON_PLAN_PROOF_H_
