#ifndef STREAMLAB_EXPERIMENTS_ASYNC_PREFETCH_LIB_RING_H_
#define STREAMLAB_EXPERIMENTS_ASYNC_PREFETCH_LIB_RING_H_

#include <cstdint>

#include "experiments/async_prefetch/lib/tensors.h"

namespace streamlab {

enum class Mistake {
  kNone,
  kComputeEarly,  // The kernels don't wait for the upload.
  kReuseEarly,  // An upload waits for the slot's kernels, but not its download.
};

struct RingOptions {
  // Three are busy, one in each stage. The fourth absorbs jitter.
  int64_t slots = 4;
  int64_t spin_ns = 0;  // More work for each visit, which takes just this long.
  Mistake mistake = Mistake::kNone;
};

// A stream per stage, and visits that go round a fixed ring of device slots.
// However far the host runs ahead, no more memory is needed.
Schedule Ring(const Job& job, const RingOptions& options);

}  // namespace streamlab

#endif  // STREAMLAB_EXPERIMENTS_ASYNC_PREFETCH_LIB_RING_H_
