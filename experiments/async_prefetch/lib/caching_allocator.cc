#include "experiments/async_prefetch/lib/caching_allocator.h"

#include <algorithm>
#include <cstdint>
#include <mutex>
#include <utility>

#include "common/base/status_macros.h"

namespace streamlab {

absl::StatusOr<float*> CachingAllocator::Allocate(int64_t bytes,
                                                  cudaStream_t stream) {
  const std::lock_guard lock(mutex_);
  Allocation* best = nullptr;
  for (Allocation& allocation : allocations_) {
    if (allocation.in_use || allocation.owner != stream ||
        allocation.bytes < bytes ||
        (best != nullptr && best->bytes <= allocation.bytes)) {
      continue;
    }
    if (cudaEventQuery(allocation.caught_up.get()) == cudaSuccess) {
      best = &allocation;
    }
  }
  if (best != nullptr) {
    best->in_use = true;
    return best->memory.get();
  }
  if (reserved_bytes_ + bytes > cap_bytes_) {
    ++overflows_;
    CUDA_CHECK(cudaDeviceSynchronize());
    std::erase_if(allocations_, [&](const Allocation& allocation) {
      if (!allocation.in_use) reserved_bytes_ -= allocation.bytes;
      return !allocation.in_use;
    });
  }
  if (reserved_bytes_ + bytes > cap_bytes_) {
    return OutOfMemory("capped device", bytes, cap_bytes_ - reserved_bytes_);
  }
  ASSIGN_OR_RETURN(DeviceBuffer memory, AllocateDevice(bytes));
  reserved_bytes_ += bytes;
  return allocations_.emplace_back(Allocation{std::move(memory), bytes, stream})
      .memory.get();
}

void CachingAllocator::Free(float* memory, cudaStream_t user) {
  const std::lock_guard lock(mutex_);
  Allocation& allocation = *std::ranges::find(
      allocations_, memory, [](const Allocation& b) { return b.memory.get(); });
  CUDA_CHECK(cudaEventRecord(allocation.caught_up.get(), user));
  allocation.in_use = false;
}

int64_t CachingAllocator::reserved_bytes() const {
  const std::lock_guard lock(mutex_);
  return reserved_bytes_;
}

int CachingAllocator::overflows() const {
  const std::lock_guard lock(mutex_);
  return overflows_;
}

}  // namespace streamlab
