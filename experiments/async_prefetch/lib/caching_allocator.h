#ifndef STREAMLAB_EXPERIMENTS_ASYNC_PREFETCH_LIB_CACHING_ALLOCATOR_H_
#define STREAMLAB_EXPERIMENTS_ASYNC_PREFETCH_LIB_CACHING_ALLOCATOR_H_

#include <cuda_runtime_api.h>

#include <cstdint>
#include <list>
#include <mutex>
#include <vector>

#include "absl/status/statusor.h"
#include "common/cuda/owners.h"

namespace streamlab {

// A model of PyTorch's device allocator, with the two rules that matter here. A
// freed allocation goes back only to the stream that allocated it, and only
// once every other stream that used it has caught up. It never splits or joins
// allocations.
//
// It is thread-safe.
class CachingAllocator {
 public:
  explicit CachingAllocator(int64_t cap_bytes) : cap_bytes_(cap_bytes) {}

  // The smallest cached allocation that fits, or a new one. At the cap it does
  // what PyTorch does when cudaMalloc fails: waits for the card, and empties
  // its cache.
  absl::StatusOr<float*> Allocate(int64_t bytes, cudaStream_t stream);

  // Like dropping a tensor after record_stream(user).
  void Free(float* memory, cudaStream_t user);

  int64_t reserved_bytes() const;
  int overflows() const;  // How often it has met the cap.

 private:
  struct Allocation {
    DeviceBuffer memory;
    int64_t bytes = 0;
    cudaStream_t owner = nullptr;
    bool in_use = true;
    Event caught_up = MakeEvent();
  };

  const int64_t cap_bytes_;
  mutable std::mutex mutex_;
  std::list<Allocation> allocations_;
  int64_t reserved_bytes_ = 0;
  int overflows_ = 0;
};

}  // namespace streamlab

#endif  // STREAMLAB_EXPERIMENTS_ASYNC_PREFETCH_LIB_CACHING_ALLOCATOR_H_
