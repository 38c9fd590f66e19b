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
  Block* best = nullptr;
  for (Block& block : blocks_) {
    if (block.in_use || block.owner != stream || block.bytes < bytes ||
        (best != nullptr && best->bytes <= block.bytes)) {
      continue;
    }
    if (cudaEventQuery(block.caught_up.get()) == cudaSuccess) best = &block;
  }
  if (best != nullptr) {
    best->in_use = true;
    return best->memory.get();
  }
  if (reserved_bytes_ + bytes > cap_bytes_) {
    ++overflows_;
    CUDA_CHECK(cudaDeviceSynchronize());
    std::erase_if(blocks_, [&](const Block& block) {
      if (!block.in_use) reserved_bytes_ -= block.bytes;
      return !block.in_use;
    });
  }
  if (reserved_bytes_ + bytes > cap_bytes_) {
    return OutOfMemory("capped device", bytes, cap_bytes_ - reserved_bytes_);
  }
  ASSIGN_OR_RETURN(DeviceBuffer memory, AllocateDevice(bytes));
  reserved_bytes_ += bytes;
  return blocks_.emplace_back(Block{std::move(memory), bytes, stream})
      .memory.get();
}

void CachingAllocator::Free(float* memory, cudaStream_t user) {
  const std::lock_guard lock(mutex_);
  Block& block = *std::ranges::find(
      blocks_, memory, [](const Block& b) { return b.memory.get(); });
  CUDA_CHECK(cudaEventRecord(block.caught_up.get(), user));
  block.in_use = false;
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
