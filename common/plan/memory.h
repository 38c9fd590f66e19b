// The memory planner decides where a plan releases its regions.

#ifndef STREAMLAB_COMMON_PLAN_MEMORY_H_
#define STREAMLAB_COMMON_PLAN_MEMORY_H_

#include "common/plan/placement.h"
#include "common/plan/plan.h"
#include "common/plan/program.h"

namespace streamlab::plan {

// Releases each temporary region at the first step of its own stream that
// follows all of its uses, and adds up the memory. It adds no wait, so a region
// with no such step is held to the end. It leaves `predicted_ns` at 0.
Plan PlanMemory(const Program& program, Placement placement);

}  // namespace streamlab::plan

#endif  // STREAMLAB_COMMON_PLAN_MEMORY_H_
