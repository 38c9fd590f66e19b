#ifndef STREAMLAB_EXPERIMENTS_ASYNC_PREFETCH_LIB_PREFETCHED_H_
#define STREAMLAB_EXPERIMENTS_ASYNC_PREFETCH_LIB_PREFETCHED_H_

#include "experiments/async_prefetch/lib/tensors.h"

namespace streamlab {

// The job through the prefetch library, with its default budgets.
PlainJob Prefetched(const Job& job, const NamedBuffers& buffers);

// The same, after pinning the tensors with cudaHostRegister. Pinning and
// unpinning are inside the clock.
PlainJob Registered(const Job& job, const NamedBuffers& buffers);

}  // namespace streamlab

#endif  // STREAMLAB_EXPERIMENTS_ASYNC_PREFETCH_LIB_PREFETCHED_H_
