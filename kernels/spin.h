#ifndef STREAMLAB_KERNELS_SPIN_H_
#define STREAMLAB_KERNELS_SPIN_H_

#include <cuda_runtime_api.h>

#include <cstdint>

namespace streamlab {

// A kernel that only takes up room: each block holds its threads and shared
// memory for a time, and then writes its own index to `output[block]`.
struct SpinShape {
  // Longer spins are cut to this, so that none can hang a card.
  static constexpr int64_t kMaxNanoseconds = 1'000'000'000;

  int blocks = 1;
  int block_threads = 32;
  int shared_bytes = 0;
  int64_t nanoseconds =
      0;  // Of wall time, which includes time spent pre-empted.
};

// Where and when a block ran. The times are the low bits of the card's timer,
// so only their differences mean anything.
struct BlockStamp {
  static constexpr int kFloats = 3;  // Its size in a schedule's buffer.

  uint32_t sm;
  uint32_t start_ns;
  uint32_t end_ns;
};

// The time between two stamps, even if the timer's low bits wrapped in it.
inline int32_t ElapsedNs(uint32_t from_ns, uint32_t to_ns) {
  return static_cast<int32_t>(to_ns - from_ns);
}

// `stamps` is null, or has room for every block.
void LaunchSpin(const SpinShape& shape, float* output, BlockStamp* stamps,
                cudaStream_t stream);

// Writes the same output, without the wait.
void SpinReference(const SpinShape& shape, float* output);

}  // namespace streamlab

#endif  // STREAMLAB_KERNELS_SPIN_H_
