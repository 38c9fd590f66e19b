#include <algorithm>

#include "experiments/stream_overlap/lib/timed_resize.h"
#include "kernels/grid.cuh"
#include "kernels/spin.h"
#include "kernels/timer.cuh"

namespace streamlab {
namespace {

// More registers than this would keep a full card's threads from fitting.
__global__ void __maxnreg__(32)
    TimedResizeKernel(ResizeShape shape, const float* input, float* output) {
  const int64_t start = GlobalNanoseconds();
  for (int64_t i = GridIndex(); i < shape.rows * shape.out_width;
       i += GridSize()) {
    output[i] = input[shape.Source(i)];
  }
  HoldBlock(start, shape.nanoseconds);
}

}  // namespace

void LaunchTimedResize(const ResizeShape& shape, const float* input,
                       float* output, cudaStream_t stream) {
  ResizeShape bounded = shape;
  bounded.nanoseconds = std::min(shape.nanoseconds, SpinShape::kMaxNanoseconds);
  TimedResizeKernel<<<BlocksFor(shape.card_threads), kBlockThreads, 0,
                      stream>>>(bounded, input, output);
  CUDA_CHECK(cudaGetLastError());
}

}  // namespace streamlab
