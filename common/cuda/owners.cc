#include "common/cuda/owners.h"

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "common/base/parallel.h"
#include "common/base/status_macros.h"
#include "common/cuda/device.h"

namespace streamlab {

Stream MakeStream() {
  cudaStream_t stream = nullptr;
  CUDA_CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return Stream(stream);
}

Stream MakeHighPriorityStream() {
  int highest = 0;
  CUDA_CHECK(cudaDeviceGetStreamPriorityRange(nullptr, &highest));
  cudaStream_t stream = nullptr;
  CUDA_CHECK(
      cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, highest));
  return Stream(stream);
}

Stream MakeBlockingStream() {
  cudaStream_t stream = nullptr;
  CUDA_CHECK(cudaStreamCreate(&stream));
  return Stream(stream);
}

Event MakeEvent() {
  cudaEvent_t event = nullptr;
  CUDA_CHECK(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
  return Event(event);
}

Event MakeSleepingEvent() {
  cudaEvent_t event = nullptr;
  CUDA_CHECK(cudaEventCreateWithFlags(
      &event, cudaEventDisableTiming | cudaEventBlockingSync));
  return Event(event);
}

GraphExec CaptureGraph(cudaStream_t stream, absl::FunctionRef<void()> issue) {
  CUDA_CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
  issue();
  cudaGraph_t captured = nullptr;
  CUDA_CHECK(cudaStreamEndCapture(stream, &captured));
  const Graph graph(captured);
  cudaGraphExec_t instance = nullptr;
  CUDA_CHECK(cudaGraphInstantiate(&instance, graph.get(),
                                  cudaGraphInstantiateFlagUseNodePriority));
  CUDA_CHECK(cudaGraphUpload(instance, stream));
  CUDA_CHECK(cudaStreamSynchronize(stream));
  return GraphExec(instance);
}

int64_t FreeDeviceBytes() {
  size_t free = 0;
  size_t total = 0;
  CUDA_CHECK(cudaMemGetInfo(&free, &total));
  return static_cast<int64_t>(free);
}

absl::StatusOr<DeviceBuffer> AllocateDevice(int64_t bytes) {
  void* memory = nullptr;
  const cudaError_t allocation = cudaMalloc(&memory, bytes);
  if (allocation == cudaErrorMemoryAllocation) {
    cudaGetLastError();  // Or the next launch would be blamed for it.
    return OutOfMemory("device", bytes, FreeDeviceBytes());
  }
  CUDA_CHECK(allocation);
  return DeviceBuffer(static_cast<float*>(memory));
}

absl::StatusOr<PinnedBuffer> PinnedBuffer::Allocate(int64_t bytes) {
  const int64_t free = FreeHostBytes();
  if (bytes > free) return OutOfMemory("pinned", bytes, free);

  PinnedBuffer buffer;
  cudaError_t pinning = cudaSuccess;
  if (CurrentMachine().host_pointer_for_registered_memory) {
    // cudaMallocHost faults small pages in on one thread. Touching huge pages
    // on all cores and registering them takes a fraction of the time, and
    // copies from them are as fast.
    ASSIGN_OR_RETURN(buffer.memory_, HostBuffer::Allocate(bytes));
    float* const data = buffer.memory_->data();
    ParallelFor(bytes, kElementsPerThread, [&](int64_t begin, int64_t end) {
      std::memset(reinterpret_cast<char*>(data) + begin, 0, end - begin);
    });
    pinning = cudaHostRegister(data, buffer.memory_->bytes(),
                               cudaHostRegisterDefault);
    if (pinning == cudaSuccess) buffer.registered_.reset(data);
  } else {
    // Kernels and batched copies reach this at its host address everywhere.
    void* data = nullptr;
    pinning = cudaMallocHost(&data, std::max<int64_t>(bytes, 1));
    buffer.allocated_.reset(static_cast<float*>(data));
  }
  if (pinning == cudaErrorMemoryAllocation ||
      pinning == cudaErrorOperatingSystem) {
    cudaGetLastError();
    return OutOfMemory("pinned", bytes, free);
  }
  CUDA_CHECK(pinning);
  return buffer;
}

}  // namespace streamlab
