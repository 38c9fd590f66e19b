#include <algorithm>

#include "kernels/grid.cuh"
#include "kernels/spin.h"
#include "kernels/timer.cuh"

namespace streamlab {
namespace {

__global__ void SpinKernel(int64_t nanoseconds, float* output,
                           BlockStamp* stamps) {
  const int64_t start = GlobalNanoseconds();
  HoldBlock(start, nanoseconds);
  if (threadIdx.x != 0) return;
  output[blockIdx.x] = static_cast<float>(blockIdx.x);
  if (stamps == nullptr) return;
  uint32_t sm;
  asm volatile("mov.u32 %0, %%smid;" : "=r"(sm));
  stamps[blockIdx.x] = {sm, static_cast<uint32_t>(start),
                        static_cast<uint32_t>(GlobalNanoseconds())};
}

}  // namespace

void LaunchSpin(const SpinShape& shape, float* output, BlockStamp* stamps,
                cudaStream_t stream) {
  if (shape.shared_bytes > kDefaultSharedBytes) {
    CUDA_CHECK(cudaFuncSetAttribute(SpinKernel,
                                    cudaFuncAttributeMaxDynamicSharedMemorySize,
                                    shape.shared_bytes));
  }
  SpinKernel<<<shape.blocks, shape.block_threads, shape.shared_bytes, stream>>>(
      std::min(shape.nanoseconds, SpinShape::kMaxNanoseconds), output, stamps);
  CUDA_CHECK(cudaGetLastError());
}

}  // namespace streamlab
