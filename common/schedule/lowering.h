// Lowering turns a schedule into the list of steps that the checker reads.

#ifndef STREAMLAB_COMMON_SCHEDULE_LOWERING_H_
#define STREAMLAB_COMMON_SCHEDULE_LOWERING_H_

#include "absl/functional/function_ref.h"
#include "common/schedule/check/step.h"
#include "common/schedule/schedule.h"

namespace streamlab {

// Passes each step to `take`, in order. Thread 0 allocates all buffers, and
// then issues the operations. A step's id is the index of its operation, and
// its accesses are the reads, the atomics and the writes, in that order. Inputs
// are never written, so reading one is always safe and is left out.
void Lower(const Schedule& schedule,
           absl::FunctionRef<void(const check::Step&)> take);

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_SCHEDULE_LOWERING_H_
