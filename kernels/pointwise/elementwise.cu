#include "kernels/elementwise.h"
#include "kernels/grid.cuh"

namespace streamlab {
namespace {

// The intrinsics keep nvcc from contracting a round into a fused multiply-add.
template <Step kStep>
__device__ float Apply(float x) {
  switch (kStep) {
    case Step::kScale:
      return __fmul_rn(x, kChainConstant);
    case Step::kShift:
      return __fadd_rn(x, kChainConstant);
    case Step::kSqrt:
      return __fsqrt_rn(x);
    case Step::kChainRound:
      return __fsqrt_rn(
          __fadd_rn(__fmul_rn(x, kChainConstant), kChainConstant));
    case Step::kRelu:
      return x < 0 ? 0 : x;
    case Step::kScramble:
      break;
  }
  const uint32_t bits = __float_as_uint(x);
  return __uint_as_float(
      (bits & ~kMantissaMask) |
      ((bits * kScrambleMultiplier + kScrambleIncrement) & kMantissaMask));
}

// Takes the first `quads` groups of four as float4, and the rest singly.
template <Step kStep>
__global__ void ElementwiseKernel(int repeats, const float* input,
                                  float* output, int64_t quads, int64_t count) {
  for (int64_t i = GridIndex(); i < quads; i += GridSize()) {
    float4 v = reinterpret_cast<const float4*>(input)[i];
    for (int r = 0; r < repeats; ++r) {
      v = {Apply<kStep>(v.x), Apply<kStep>(v.y), Apply<kStep>(v.z),
           Apply<kStep>(v.w)};
    }
    reinterpret_cast<float4*>(output)[i] = v;
  }
  for (int64_t i = 4 * quads + GridIndex(); i < count; i += GridSize()) {
    float x = input[i];
    for (int r = 0; r < repeats; ++r) x = Apply<kStep>(x);
    output[i] = x;
  }
}

auto KernelFor(Step step) {
  switch (step) {
    case Step::kScale:
      return ElementwiseKernel<Step::kScale>;
    case Step::kShift:
      return ElementwiseKernel<Step::kShift>;
    case Step::kSqrt:
      return ElementwiseKernel<Step::kSqrt>;
    case Step::kChainRound:
      return ElementwiseKernel<Step::kChainRound>;
    case Step::kRelu:
      return ElementwiseKernel<Step::kRelu>;
    case Step::kScramble:
      break;
  }
  return ElementwiseKernel<Step::kScramble>;
}

}  // namespace

void LaunchElementwise(Step step, int repeats, const float* input,
                       float* output, int64_t count, cudaStream_t stream) {
  const int64_t quads =
      IsQuadAligned(input) && IsQuadAligned(output) ? count / 4 : 0;
  KernelFor(step)<<<BlocksFor(CeilDiv(count, 4)), kBlockThreads, 0, stream>>>(
      repeats, input, output, quads, count);
  CUDA_CHECK(cudaGetLastError());
}

}  // namespace streamlab
