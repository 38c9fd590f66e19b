#include "kernels/grid.cuh"
#include "kernels/max_pool.h"

namespace streamlab {
namespace {

__global__ void MaxPoolKernel(MaxPoolShape shape, int out_height, int out_width,
                              int64_t count, const float* __restrict__ input,
                              float* __restrict__ output) {
  for (int64_t i = GridIndex(); i < count; i += GridSize()) {
    const int64_t out_row = i / out_width;
    const int64_t row = out_row / out_height * shape.height +
                        out_row % out_height * shape.window;
    const float* corner =
        input + row * shape.width + i % out_width * shape.window;
    float largest = *corner;
    for (int64_t y = 0; y < shape.window; ++y) {
      for (int x = 0; x < shape.window; ++x) {
        const float value = corner[y * shape.width + x];
        if (value > largest || isnan(value)) largest = value;
      }
    }
    output[i] = largest;
  }
}

}  // namespace

void LaunchMaxPool(const MaxPoolShape& shape, const float* input, float* output,
                   cudaStream_t stream) {
  const int64_t count = shape.output_count();
  MaxPoolKernel<<<BlocksFor(count), kBlockThreads, 0, stream>>>(
      shape, shape.out_height(), shape.out_width(), count, input, output);
  CUDA_CHECK(cudaGetLastError());
}

}  // namespace streamlab
