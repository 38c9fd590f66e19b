// The path of BranchConv for many images of odd width, or with 5x5 filters.
//
// A block holds one image in shared memory, with zeros between its rows, and
// takes it through the branches. So L2 gives each pixel about once, and no tap
// tests for an edge. A thread goes down a strip of rows one dilation apart, and
// adds each row to the sums of the outputs around it.

#ifndef STREAMLAB_KERNELS_CONV_SHARED_CONV_CUH_
#define STREAMLAB_KERNELS_CONV_SHARED_CONV_CUH_

#include <cuda_pipeline_primitives.h>

#include <algorithm>
#include <climits>
#include <cstdint>

#include "kernels/branch_conv.h"
#include "kernels/grid.cuh"

namespace streamlab::shared_conv {

inline constexpr int kWarp = 32;
inline constexpr int kMostThreads = 512;

// The rows that are equal modulo the dilation make a chain, which is cut into
// strips. A task is as much of the strips as a warp takes.
struct Branch {
  int dilation;
  int chains;
  int strip_rows;  // Counted in the image.
  int strips;
  int first_task;
};

struct Geometry {
  int height;
  int width;
  int channels;
  int branches;
  int64_t count;   // Of the input's elements.
  unsigned units;  // Each is one branch of one image.
  int border;      // Zeros before each row, and after the last.
  int pitch;
  Branch of[BranchConvShape::kMaxBranches + 1];
};

// A thread's pixels in a row of any width: one in each 32, of which only the
// last may lie outside.
template <int kSideIs, int kColumnsIs>
struct Spread {
  static constexpr int kSide = kSideIs, kColumns = kColumnsIs, kPack = 1;

  __device__ static void Load(const float* row, int dilation,
                              float (&taps)[kSide][kColumns]) {
#pragma unroll
    for (int i = 0; i < kSide * kColumns; ++i) {
      taps[i % kSide][i / kSide] =
          row[(i % kSide - kSide / 2) * dilation + i / kSide * kWarp];
    }
  }

  // Each store stays within one cache line: the lanes that are past the line's
  // end keep their value for the next.
  __device__ static void Store(const float (&values)[kColumns], float* to,
                               int x, unsigned width) {
    const bool late =
        reinterpret_cast<uintptr_t>(to) / sizeof(float) % kWarp < x;
    const int back = late ? -kWarp : 0;
    to = OpaquePointer(to + back);
#pragma unroll
    for (int k = 0; k <= kColumns; ++k) {
      const bool inside =
          (k > 0 && k < kColumns - 1) || x + back + k * kWarp < width;
      const float value =
          k == kColumns || (k > 0 && late) ? values[k - 1] : values[k];
      if (inside) __stcs(to + k * kWarp, value);
    }
  }
};

// Four adjacent pixels, where rows are aligned. kShift is the dilation modulo
// 4, and if kNear the dilation itself.
template <int kSideIs, int kShift = 0, bool kNear = false>
struct Quads {
  static constexpr int kSide = kSideIs, kColumns = 4, kPack = 4;

  // The compiler drops the loads that repeat or go unused.
  __device__ static void Load(const float* row, int dilation,
                              float (&taps)[kSide][kColumns]) {
#pragma unroll
    for (int t = 0; t < kSide; ++t) {
      const int skew = (t - kSide / 2) * kShift & 3;
      const auto* quads = reinterpret_cast<const float4*>(
          row + (t - kSide / 2) * (kNear ? kShift : dilation) - skew);
      const float4 a = quads[0];
      const float4 b = skew > 0 ? quads[1] : a;
      const float both[] = {a.x, a.y, a.z, a.w, b.x, b.y, b.z, b.w};
#pragma unroll
      for (int k = 0; k < kColumns; ++k) taps[t][k] = both[skew + k];
    }
  }

  __device__ static void Store(const float (&values)[kColumns], float* to, int,
                               unsigned) {
    __stcs(reinterpret_cast<float4*>(to),
           {values[0], values[1], values[2], values[3]});
  }
};

// The outputs in rows `top`, `top` + dilation and so on, before `bottom`.
struct Strip {
  const float* input;  // These two are at `x` in row 0.
  float* output;
  const float* filter;
  const float* bias;
  int dilation;
  int x;
  int top;
  int bottom;
};

template <typename T>
__device__ void ConvolveStrip(const Geometry& geometry, const Strip& strip) {
  constexpr int kSide = T::kSide;
  constexpr int kHalf = kSide / 2;
  float weights[kSide * kSide];
#pragma unroll
  for (int i = 0; i < kSide * kSide; ++i) weights[i] = __ldg(strip.filter + i);
  const float bias = __ldg(strip.bias);
  // Of the output rows that have begun, from the top.
  float sums[kSide][T::kColumns];
#pragma unroll
  for (int i = 0; i < kSide * T::kColumns; ++i) {
    sums[i / T::kColumns][i % T::kColumns] = bias;
  }
  const int step = strip.dilation;
  // The output that the next input row completes.
  int y = strip.top - kHalf * step;
#pragma unroll
  for (int i = 0; i < kHalf; ++i) y -= y + kHalf * step >= step ? step : 0;
  const int end = min(strip.bottom, geometry.height - kHalf * step);
  const float* from = strip.input + (y + kHalf * step) * geometry.pitch;
  float* to = strip.output + y * geometry.width;
#pragma unroll 1
  for (; y < end;
       y += step, from += step * geometry.pitch, to += step * geometry.width) {
    float taps[kSide][T::kColumns];
    T::Load(from, step, taps);
#pragma unroll
    for (int i = 0; i < kSide * T::kColumns; ++i) {
      const int row = i / T::kColumns;
      const int k = i % T::kColumns;
      float sum = row + 1 < kSide ? sums[row + 1][k] : bias;
#pragma unroll
      for (int t = 0; t < kSide; ++t) {
        sum = fmaf(weights[(kSide - 1 - row) * kSide + t], taps[t][k], sum);
      }
      sums[row][k] = sum;
    }
    if (y >= strip.top) T::Store(sums[0], to, strip.x, geometry.width);
  }
  // The rows below the image add nothing.
#pragma unroll
  for (int row = 1; row <= kHalf;
       ++row, y += step, to += step * geometry.width) {
    if (y < strip.top || y >= strip.bottom) continue;
    T::Store(sums[row], to, strip.x, geometry.width);
  }
}

template <typename T>
__device__ void ConvolveAtAnyDilation(const Geometry& geometry,
                                      const Strip& strip) {
  if constexpr (T::kPack == 4) {
    constexpr int kSide = T::kSide;
    switch (strip.dilation < 4 ? 4 + strip.dilation : strip.dilation % 4) {
      case 1:
        return ConvolveStrip<Quads<kSide, 1>>(geometry, strip);
      case 2:
        return ConvolveStrip<Quads<kSide, 2>>(geometry, strip);
      case 3:
        return ConvolveStrip<Quads<kSide, 3>>(geometry, strip);
      case 5:
        return ConvolveStrip<Quads<kSide, 1, true>>(geometry, strip);
      case 6:
        return ConvolveStrip<Quads<kSide, 2, true>>(geometry, strip);
      case 7:
        return ConvolveStrip<Quads<kSide, 3, true>>(geometry, strip);
    }
  }
  ConvolveStrip<T>(geometry, strip);
}

template <int kPack>
__device__ void LoadImage(const Geometry& geometry, const float* image,
                          float* rows) {
  const int warp = threadIdx.x / kWarp;
  const int warps = blockDim.x / kWarp;
  for (int x = threadIdx.x % kWarp * kPack; x < geometry.width;
       x += kWarp * kPack) {
    const float* from = image + (warp * geometry.width + x);
    float* to = rows + (warp * geometry.pitch + x);
#pragma unroll 4
    for (int y = warp; y < geometry.height; y += warps,
             from += warps * geometry.width, to += warps * geometry.pitch) {
      __pipeline_memcpy_async(to, from, kPack * sizeof(float));
    }
  }
  __pipeline_commit();
  __pipeline_wait_prior(0);
}

// An SM may have room for only one image, so L2 fetches the next meanwhile.
__device__ inline void Prefetch(const float* image, int pixels) {
#if __CUDA_ARCH__ >= 900
  const uintptr_t aligned = reinterpret_cast<uintptr_t>(image) / 16 * 16;
  asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(aligned),
               "r"(pixels / 4 * 16));
#endif
}

// Each block has an equal share of the units. Its warps take an image's tasks
// as they come free.
template <typename T>
__global__ void __launch_bounds__(kMostThreads, 1)
    SharedKernel(const __grid_constant__ Geometry geometry, const float* input,
                 const float* weights, const float* bias, float* output) {
  extern __shared__ float4 padded_image[];
  __shared__ int next_task;
  float* const rows = reinterpret_cast<float*>(padded_image) + geometry.border;
  const int lane = threadIdx.x % kWarp;
  for (int y = threadIdx.x / kWarp; y <= geometry.height;
       y += blockDim.x / kWarp) {
    for (int x = lane; x < geometry.border; x += kWarp)
      rows[y * geometry.pitch - 1 - x] = 0;
  }
  const int pixels = geometry.height * geometry.width;
  const unsigned end = uint64_t{geometry.units} * (blockIdx.x + 1) / gridDim.x;
  for (unsigned unit = uint64_t{geometry.units} * blockIdx.x / gridDim.x;
       unit < end;) {
    const unsigned image = unit / geometry.branches;
    const int64_t start = int64_t{image} * pixels;
    int b = unit % geometry.branches;
    const int branches =
        min(end - unit, static_cast<unsigned>(geometry.branches - b));
    const int end_task = geometry.of[b + branches].first_task;
    // Any sooner, and the stores would push it out of L2 again.
    const int prefetching_task =
        end_task - 1 - (end_task - 1 - geometry.of[b].first_task) / 4;
    unit += branches;
    if (threadIdx.x == 0) next_task = geometry.of[b].first_task;
    LoadImage<T::kPack>(geometry, input + start, rows);
    __syncthreads();
    while (true) {
      const int task =
          __shfl_sync(~0u, lane == 0 ? atomicAdd(&next_task, 1) : 0, 0);
      if (task >= end_task) break;
      if (task == prefetching_task && unit < end && lane == 0) {
        Prefetch(input + start + pixels, pixels);
      }
      while (task >= geometry.of[b + 1].first_task) ++b;
      const Branch& branch = geometry.of[b];
      unsigned number = task - branch.first_task;
      int x = lane;
      if constexpr (T::kPack == 4) {
        const unsigned item = number * kWarp + lane;
        number = item / (geometry.width / 4);
        x = item % (geometry.width / 4) * 4;
      }
      const int top =
          number / branch.chains * branch.strip_rows + number % branch.chains;
      if (top >= geometry.height || number >= branch.strips) continue;
      const int filter = b * geometry.channels + image % geometry.channels;
      ConvolveAtAnyDilation<T>(
          geometry, {.input = rows + x,
                     .output = output + b * geometry.count + start + x,
                     .filter = weights + filter * T::kSide * T::kSide,
                     .bias = bias + filter,
                     .dilation = branch.dilation,
                     .x = x,
                     .top = top,
                     .bottom = min(top + branch.strip_rows, geometry.height)});
    }
    __syncthreads();
  }
}

inline Geometry MakeGeometry(const BranchConvShape& shape, int border,
                             int pack) {
  // A longer strip repeats fewer rows, but leaves other warps waiting.
  const int most_rows = shape.kernel == 3 ? 25 : 40;
  Geometry geometry = {};
  geometry.height = shape.height;
  geometry.width = shape.width;
  geometry.channels = shape.channels;
  geometry.branches = shape.branches;
  geometry.count = shape.input_count();
  geometry.units = shape.batch * shape.channels * shape.branches;
  geometry.border = border;
  geometry.pitch = shape.width + border;
  for (int b = 0; b < shape.branches; ++b) {
    Branch& branch = geometry.of[b];
    branch.dilation = shape.dilations[b];
    branch.chains = std::min(branch.dilation, shape.height);
    const int length = CeilDiv(shape.height, branch.dilation);
    const int bands = CeilDiv(length, most_rows);
    branch.strip_rows = CeilDiv(length, bands) * branch.dilation;
    branch.strips = bands * branch.chains;
    geometry.of[b + 1].first_task =
        branch.first_task +
        (pack == 1 ? branch.strips
                   : CeilDiv(branch.strips * shape.width / 4, kWarp));
  }
  return geometry;
}

inline int CardAttribute(cudaDeviceAttr attribute) {
  int device = 0;
  int value = 0;
  CUDA_CHECK(cudaGetDevice(&device));
  CUDA_CHECK(cudaDeviceGetAttribute(&value, attribute, device));
  return value;
}

// Returns false, having launched nothing, unless an image fits a block and
// there are two for each SM.
template <typename T>
bool Launch(const BranchConvShape& shape, const float* input,
            const float* weights, const float* bias, float* output,
            cudaStream_t stream) {
  const int64_t reach =
      int64_t{shape.kernel / 2} *
      *std::max_element(shape.dilations, shape.dilations + shape.branches);
  if (reach > shape.width) return false;
  const int border = CeilDiv(reach, 4) * 4;
  // Lanes past the last row's end still load.
  const int64_t bytes =
      (int64_t{shape.height} * (shape.width + border) + border + kWarp) *
      sizeof(float);
  const int room =
      CardAttribute(cudaDevAttrMaxSharedMemoryPerBlockOptin) - sizeof(float4);
  const int sms = CardAttribute(cudaDevAttrMultiProcessorCount);
  const int64_t images = shape.batch * shape.channels;
  if (bytes > room || images < 2 * sms || images * shape.branches > INT_MAX ||
      shape.weight_count() > INT_MAX) {
    return false;
  }
  CUDA_CHECK(cudaFuncSetAttribute(
      SharedKernel<T>, cudaFuncAttributeMaxDynamicSharedMemorySize, room));
  // Where several blocks fit, one computes while another loads.
  const int threads = 2 * bytes < room - 2048 ? kMostThreads / 2 : kMostThreads;
  int blocks_each = 0;
  CUDA_CHECK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(
      &blocks_each, SharedKernel<T>, threads, bytes));
  SharedKernel<T><<<sms * blocks_each, threads, bytes, stream>>>(
      MakeGeometry(shape, border, T::kPack), input, weights, bias, output);
  return true;
}

}  // namespace streamlab::shared_conv

#endif  // STREAMLAB_KERNELS_CONV_SHARED_CONV_CUH_
