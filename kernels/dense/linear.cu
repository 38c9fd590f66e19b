#include "kernels/grid.cuh"
#include "kernels/linear.h"

namespace streamlab {
namespace {

constexpr int kWarpThreads = 32;

// A warp per output, so that it reads both rows in coalesced runs.
__global__ void LinearKernel(LinearShape shape, const float* __restrict__ input,
                             const float* __restrict__ weights,
                             const float* __restrict__ bias,
                             float* __restrict__ output) {
  const int lane = threadIdx.x % kWarpThreads;
  for (int64_t item = GridIndex() / kWarpThreads;
       item < shape.batch * shape.outputs; item += GridSize() / kWarpThreads) {
    const float* x = input + item / shape.outputs * shape.inputs;
    const float* w = weights + item % shape.outputs * shape.inputs;
    float sum = 0;
    for (int64_t i = lane; i < shape.inputs; i += kWarpThreads) {
      sum += x[i] * w[i];
    }
    for (int distance = kWarpThreads / 2; distance > 0; distance /= 2) {
      sum += __shfl_down_sync(0xFFFFFFFF, sum, distance);
    }
    if (lane == 0) output[item] = sum + bias[item % shape.outputs];
  }
}

}  // namespace

void LaunchLinear(const LinearShape& shape, const float* input,
                  const float* weights, const float* bias, float* output,
                  cudaStream_t stream) {
  LinearKernel<<<BlocksFor(shape.batch * shape.outputs * kWarpThreads),
                 kBlockThreads, 0, stream>>>(shape, input, weights, bias,
                                             output);
  CUDA_CHECK(cudaGetLastError());
}

}  // namespace streamlab
