// Prefetching loops that allocate for each upload. Each plots its reserved
// device memory, starts every sample with none, and stays under a cap.

#ifndef STREAMLAB_EXPERIMENTS_ASYNC_PREFETCH_LIB_ALLOCATING_LOOPS_H_
#define STREAMLAB_EXPERIMENTS_ASYNC_PREFETCH_LIB_ALLOCATING_LOOPS_H_

#include <cstdint>

#include "experiments/async_prefetch/lib/tensors.h"

namespace streamlab {

struct LoopOptions {
  int64_t cap_bytes = 0;
  int64_t epoch = 0;  // If not 0, it takes new streams after this many visits.
  int64_t in_flight = 0;  // If not 0, the host waits rather than have more.
  bool pool = false;      // cudaMallocAsync in place of the caching allocator.
};

// One thread, three streams, and every wait that the data needs.
PlainJob FreeRunning(const Job& job, const LoopOptions& options,
                     const NamedBuffers& buffers);

// The posted arrangement: three new threads for each step, and a host that
// allocations on the download stream. As posted it has races, which `ordered`
// mends.
PlainJob AsPosted(const Job& job, const LoopOptions& options, bool ordered,
                  const NamedBuffers& buffers);

}  // namespace streamlab

#endif  // STREAMLAB_EXPERIMENTS_ASYNC_PREFETCH_LIB_ALLOCATING_LOOPS_H_
