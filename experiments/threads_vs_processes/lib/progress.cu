#include "experiments/threads_vs_processes/lib/progress.h"
#include "kernels/grid.cuh"
#include "kernels/timer.cuh"

namespace streamlab {
namespace {

__global__ void StamperKernel(int64_t run_ns, int64_t pause_ns,
                              const float* input, float* output,
                              Progress* result) {
  __shared__ Progress progress;
  progress.count = 0;
  // A turn takes over 8 ns, so the count bounds the spin if the timer stands
  // still.
  for (int64_t ran = 0, turn = 0; ran < run_ns && turn < run_ns / 8; ++turn) {
    ran += progress.Stamp(GlobalNanoseconds(), pause_ns);
  }
  result->count = progress.count;
  for (int i = 0; i < progress.count; ++i) {
    result->stretches[i] = progress.stretches[i];
  }
  *output = *input;
}

}  // namespace

void LaunchStamper(int64_t run_ns, int64_t pause_ns, const float* input,
                   float* output, Progress* progress, cudaStream_t stream) {
  StamperKernel<<<1, 1, 0, stream>>>(run_ns, pause_ns, input, output, progress);
  CUDA_CHECK(cudaGetLastError());
}

}  // namespace streamlab
