#include "compatibility/v44ea833/guide/twice.h"
#include "kernels/grid.cuh"

namespace streamlab {

__global__ void TwiceKernel(const float* x, float* y, int64_t count) {
  for (int64_t i = GridIndex(); i < count; i += GridSize()) y[i] = 2 * x[i];
}

void LaunchTwice(const float* x, float* y, int64_t count, cudaStream_t stream) {
  TwiceKernel<<<BlocksFor(count), kBlockThreads, 0, stream>>>(x, y, count);
  CUDA_CHECK(cudaGetLastError());
}

}  // namespace streamlab
