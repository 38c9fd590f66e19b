#ifndef STREAMLAB_COMMON_CUDA_PINNED_BUFFER_H_
#define STREAMLAB_COMMON_CUDA_PINNED_BUFFER_H_

#include <cstdint>
#include <memory>
#include <optional>

#include "absl/status/statusor.h"
#include "common/base/host_memory.h"

namespace streamlab {

// Page-locked host memory, which the copy engines reach without the CPU.
class PinnedBuffer {
 public:
  // ResourceExhausted, with the bytes needed and free, if it doesn't fit.
  static absl::StatusOr<PinnedBuffer> Allocate(int64_t bytes);

  // The same with no other thread, so that the pages lie near the caller's
  // core.
  static absl::StatusOr<PinnedBuffer> AllocateOnThisThread(int64_t bytes);

  PinnedBuffer(PinnedBuffer&&) = default;
  // Assignment would unmap the old memory while it was still registered.
  PinnedBuffer& operator=(PinnedBuffer&&) = delete;

  float* get() const { return pinned_.get(); }

 private:
  PinnedBuffer() = default;

  static absl::StatusOr<PinnedBuffer> Allocate(int64_t bytes,
                                               int64_t bytes_per_thread);

  std::optional<HostBuffer> memory_;  // Unless the memory is CUDA's own.
  std::unique_ptr<float, void (*)(float*)> pinned_ = {
      nullptr, nullptr};  // Released first.
};

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_CUDA_PINNED_BUFFER_H_
