#include "experiments/stream_overlap/lib/unit_length.h"
#include "kernels/grid.cuh"

namespace streamlab {
namespace {

__global__ void AddUnitLengthKernel(const float* input, float* output,
                                    int64_t first, int64_t count) {
  for (int64_t i = GridIndex(); i < count; i += GridSize()) {
    const auto angle = static_cast<float>(first + i);
    const float sine = sinf(angle);
    const float cosine = cosf(angle);
    output[i] = input[i] + sqrtf(sine * sine + cosine * cosine);
  }
}

}  // namespace

void LaunchAddUnitLength(const float* input, float* output, int64_t first,
                         int64_t count, cudaStream_t stream) {
  AddUnitLengthKernel<<<BlocksFor(count), kBlockThreads, 0, stream>>>(
      input, output, first, count);
  CUDA_CHECK(cudaGetLastError());
}

}  // namespace streamlab
