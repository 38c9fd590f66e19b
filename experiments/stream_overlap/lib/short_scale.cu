#include "experiments/stream_overlap/lib/short_scale.h"
#include "kernels/grid.cuh"

namespace streamlab {
namespace {

constexpr int kThreads = 512;

template <bool kDependent>
__global__ void ShortScaleKernel(const float* input, float* output,
                                 int64_t count) {
#if __CUDA_ARCH__ >= 900
  if (kDependent) {
    cudaTriggerProgrammaticLaunchCompletion();
    cudaGridDependencySynchronize();
  }
#endif
  if (const int64_t i = GridIndex(); i < count) {
    output[i] = kShortScaleFactor * input[i];
  }
}

}  // namespace

void LaunchShortScale(const float* input, float* output, int64_t count,
                      bool dependent, cudaStream_t stream) {
  cudaLaunchAttribute early = {};
  early.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  early.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config = {
      .gridDim = static_cast<unsigned>(CeilDiv(count, kThreads)),
      .blockDim = kThreads,
      .dynamicSmemBytes = 0,
      .stream = stream,
      .attrs = &early,
      .numAttrs = dependent ? 1u : 0u};
  CUDA_CHECK(cudaLaunchKernelEx(
      &config, dependent ? ShortScaleKernel<true> : ShortScaleKernel<false>,
      input, output, count));
}

bool HasDependentLaunch() {
  cudaFuncAttributes attributes;
  CUDA_CHECK(cudaFuncGetAttributes(&attributes, ShortScaleKernel<true>));
  return attributes.ptxVersion >= 90;
}

}  // namespace streamlab
