#include "common/cuda/pinned_buffer.h"

#include <cuda_runtime_api.h>

#include <algorithm>
#include <cstring>

#include "common/base/parallel.h"
#include "common/base/status_macros.h"
#include "common/cuda/machine.h"
#include "common/cuda/status.h"

namespace streamlab {

absl::StatusOr<PinnedBuffer> PinnedBuffer::Allocate(int64_t bytes) {
  return Allocate(bytes, kElementsPerThread);
}

absl::StatusOr<PinnedBuffer> PinnedBuffer::AllocateOnThisThread(int64_t bytes) {
  return Allocate(bytes, std::max<int64_t>(bytes, 1));
}

// Releasing fails only after a kernel has faulted, and then has no remedy.
absl::StatusOr<PinnedBuffer> PinnedBuffer::Allocate(int64_t bytes,
                                                    int64_t bytes_per_thread) {
  const int64_t free = FreeHostBytes();
  if (bytes > free) return OutOfMemory("pinned", bytes, free);
  int device = 0;
  RETURN_IF_ERROR(CUDA_STATUS(cudaGetDevice(&device)));

  PinnedBuffer buffer;
  cudaError_t pinning = cudaSuccess;
  if (DescribeMachine(device).host_pointer_for_registered_memory) {
    // cudaMallocHost faults small pages in on one thread. Touching huge pages
    // on all cores and registering them takes a fraction of the time, and
    // copies from them are as fast.
    ASSIGN_OR_RETURN(buffer.memory_, HostBuffer::Allocate(bytes));
    float* const data = buffer.memory_->data();
    ParallelFor(bytes, bytes_per_thread, [&](int64_t begin, int64_t end) {
      std::memset(reinterpret_cast<char*>(data) + begin, 0, end - begin);
    });
    pinning = cudaHostRegister(data, buffer.memory_->bytes(),
                               cudaHostRegisterDefault);
    if (pinning == cudaSuccess) {
      buffer.pinned_ = {data, [](float* at) { cudaHostUnregister(at); }};
    }
  } else {
    // Kernels and batched copies reach this at its host address everywhere.
    void* data = nullptr;
    pinning = cudaMallocHost(&data, std::max<int64_t>(bytes, 1));
    buffer.pinned_ = {static_cast<float*>(data),
                      [](float* at) { cudaFreeHost(at); }};
  }
  if (pinning == cudaErrorMemoryAllocation ||
      pinning == cudaErrorOperatingSystem) {
    cudaGetLastError();
    return OutOfMemory("pinned", bytes, free);
  }
  RETURN_IF_ERROR(CudaStatus(pinning, "pinning"));
  return buffer;
}

}  // namespace streamlab
