#include "kernels/branch_conv.h"
#include "kernels/conv2d.h"
#include "kernels/grid.cuh"

namespace streamlab {
namespace {

// A thread computes one pixel of kChannels output channels, so that each input
// value is loaded once for kChannels multiply-adds. A warp reads one weight at
// a time, which the cache broadcasts. kKernel is 0 for a size given at run
// time.
template <int kChannels, int kKernel>
__global__ void Conv2dKernel(Conv2dShape shape, int out_height, int out_width,
                             int64_t items, const float* __restrict__ input,
                             const float* __restrict__ weights,
                             const float* __restrict__ bias,
                             float* __restrict__ output) {
  const int kernel = kKernel > 0 ? kKernel : shape.kernel;
  const int64_t taps = shape.in_channels * kernel * kernel;
  const int64_t pixels = int64_t{out_height} * out_width;
  const int groups = shape.out_channels / kChannels;
  for (int64_t item = GridIndex(); item < items; item += GridSize()) {
    const int64_t pixel = item % pixels;
    const int64_t image = item / pixels / groups;
    const int channel = item / pixels % groups * kChannels;
    const int top = pixel / out_width * shape.stride - shape.padding;
    const int left = pixel % out_width * shape.stride - shape.padding;

    float sums[kChannels];
#pragma unroll
    for (int c = 0; c < kChannels; ++c) sums[c] = bias[channel + c];
    const float* weight = weights + channel * taps;
    for (int in = 0; in < shape.in_channels; ++in) {
      const float* plane =
          input + (image * shape.in_channels + in) * shape.height * shape.width;
#pragma unroll
      for (int tap = 0; tap < kernel * kernel; ++tap, ++weight) {
        const int y = top + tap / kernel * shape.dilation;
        const int x = left + tap % kernel * shape.dilation;
        const bool inside =
            y >= 0 && y < shape.height && x >= 0 && x < shape.width;
        const float value = inside ? plane[int64_t{y} * shape.width + x] : 0.0f;
#pragma unroll
        for (int c = 0; c < kChannels; ++c) sums[c] += value * weight[c * taps];
      }
    }
#pragma unroll
    for (int c = 0; c < kChannels; ++c) {
      output[(image * shape.out_channels + channel + c) * pixels + pixel] =
          sums[c];
    }
  }
}

template <int kChannels>
auto KernelFor(int kernel) {
  return kernel == 3 ? Conv2dKernel<kChannels, 3> : Conv2dKernel<kChannels, 0>;
}

}  // namespace

void LaunchConv2d(const Conv2dShape& shape, const float* input,
                  const float* weights, const float* bias, float* output,
                  cudaStream_t stream) {
  if (shape.output_count() == 0) return;

  // With one channel there is no reuse across channels, and memory is the
  // limit. The branch kernel is built for that.
  if (shape.in_channels == 1 && shape.out_channels == 1 && shape.kernel == 3 &&
      shape.stride == 1 && shape.padding == shape.dilation) {
    LaunchBranchConv({.batch = shape.batch,
                      .height = shape.height,
                      .width = shape.width,
                      .branches = 1,
                      .dilations = {shape.dilation}},
                     input, weights, bias, output, stream);
    return;
  }

  const int channels = shape.out_channels % 4 == 0   ? 4
                       : shape.out_channels % 3 == 0 ? 3
                                                     : 1;
  const auto kernel = channels == 4   ? KernelFor<4>(shape.kernel)
                      : channels == 3 ? KernelFor<3>(shape.kernel)
                                      : KernelFor<1>(shape.kernel);
  const int64_t items = shape.output_count() / channels;
  kernel<<<BlocksFor(items), kBlockThreads, 0, stream>>>(
      shape, shape.out_height(), shape.out_width(), items, input, weights, bias,
      output);
  CUDA_CHECK(cudaGetLastError());
}

}  // namespace streamlab
