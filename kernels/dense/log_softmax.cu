#include "kernels/grid.cuh"
#include "kernels/log_softmax.h"

namespace streamlab {
namespace {

// A thread per row. Taking the maximum off first keeps expf from overflowing.
__global__ void LogSoftmaxKernel(const float* __restrict__ input,
                                 float* __restrict__ output, int64_t rows,
                                 int classes) {
  for (int64_t row = GridIndex(); row < rows; row += GridSize()) {
    const float* x = input + row * classes;
    float largest = x[0];
    for (int c = 1; c < classes; ++c) largest = fmaxf(largest, x[c]);
    float sum = 0;
    for (int c = 0; c < classes; ++c) sum += expf(x[c] - largest);
    const float log_sum = logf(sum);
    for (int c = 0; c < classes; ++c) {
      output[row * classes + c] = x[c] - largest - log_sum;
    }
  }
}

}  // namespace

void LaunchLogSoftmax(const float* input, float* output, int64_t rows,
                      int classes, cudaStream_t stream) {
  LogSoftmaxKernel<<<BlocksFor(rows), kBlockThreads, 0, stream>>>(
      input, output, rows, classes);
  CUDA_CHECK(cudaGetLastError());
}

}  // namespace streamlab
