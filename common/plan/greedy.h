#ifndef STREAMLAB_COMMON_PLAN_GREEDY_H_
#define STREAMLAB_COMMON_PLAN_GREEDY_H_

#include "common/plan/dependencies.h"
#include "common/plan/placement.h"
#include "common/plan/program.h"

namespace streamlab::plan {

// The policy of Opara (Chen et al., doi 10.1109/TC.2024.3475589), as a rival to
// the search. A task continues the chain of its first predecessor that no other
// task continues, or else starts a chain. Launches alternate between compute-
// bound and memory-bound tasks, taking the ready one with the least share.
//
// Opara makes a stream for each chain. Here a chain takes over a stream where
// that adds no order, which gives the same graph until all streams are in use.
Placement PlaceGreedily(const Program& program, const Dependencies& order);

}  // namespace streamlab::plan

#endif  // STREAMLAB_COMMON_PLAN_GREEDY_H_
