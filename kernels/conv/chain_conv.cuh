// The fast path of BranchConv.
//
// With B branches, a pixel costs 4 + 4B bytes of memory traffic and 9B or 25B
// multiply-adds. Memory is the limit only if the cache keeps up, and if an
// output takes under about 40 instructions on Hopper.
//
// For the cache, a thread computes a pack of adjacent pixels in each of a chain
// of rows one dilation apart. Such rows share their taps: with a 3x3 filter, a
// chain of R rows loads R + 2 rows, not 3R. For the instructions, no load tests
// for the image's edge, and each needs only one multiply-add for its address.

#ifndef STREAMLAB_KERNELS_CONV_CHAIN_CONV_CUH_
#define STREAMLAB_KERNELS_CONV_CHAIN_CONV_CUH_

#include <algorithm>
#include <climits>
#include <cstdint>

#include "kernels/branch_conv.h"
#include "kernels/grid.cuh"

namespace streamlab::chain_conv {

// kLanes pixels make a pack: 4 for aligned rows, or else 1. The filter has side
// kSide, and a chain kRows rows, of which kAhead are loaded before the first is
// used; with 0, each is loaded as it is used. kBlocksPerSm bounds the
// registers.
template <int kLanesIs, int kSideIs, int kRowsIs, int kAheadIs, int kThreadsIs,
          int kBlocksPerSmIs>
struct Tiling {
  static constexpr int kLanes = kLanesIs, kSide = kSideIs, kRows = kRowsIs,
                       kAhead = kAheadIs, kThreads = kThreadsIs,
                       kBlocksPerSm = kBlocksPerSmIs;
};

inline constexpr int kLineFloats = 32;

// Division by a multiplication, for n with n * divisor < 2^31.
struct Divisor {
  Divisor() = default;
  explicit Divisor(unsigned divisor)
      : value(divisor), inverse((1u << 31) / divisor + 1) {}
  __device__ int Into(int n) const { return __umulhi(2 * n, inverse); }

  int value;
  unsigned inverse;
};

struct Geometry {
  int height;
  int width;
  int channels;
  int64_t count;  // Of the input's elements.
  unsigned blocks_per_image;
  int branches_per_block;
  // Each block has an equal share of its image's bytes, and asks L2 for as many
  // that lie `prefetch_lead` further on.
  unsigned prefetch_bytes;
  int64_t prefetch_lead;
  Divisor dilations[BranchConvShape::kMaxBranches];
};

// Rows are counted in dilations from the chain's first output row.
struct Chain {
  const float* input;  // The pack, half a filter above that row.
  float* output;       // The pack in that row.
  int row_bytes;       // From one row to the next.
  int x;
  int width;
  int dilation;
  int above;  // The image's rows before row 0.
  int below;  // The image's rows from row 0 on.
};

static __device__ float4 zeros;

// Some adjacent pixels, in each row of a chain. Outside the image, it stays on
// `zeros`.
class Column {
 public:
  Column() = default;
  __device__ explicit Column(const Chain& chain)
      : origin_(chain.input), row_bytes_(chain.row_bytes) {}
  __device__ Column(const Chain& chain, int offset) {
    const bool inside = static_cast<unsigned>(chain.x + offset) < chain.width;
    origin_ = inside ? chain.input + offset : &zeros.x;
    row_bytes_ = inside ? chain.row_bytes : 0;
    // Hides where they came from, or the compiler would choose again in each
    // row.
    asm("" : "+l"(origin_), "+r"(row_bytes_));
  }

  // Volatile, or the compiler would put each load off until its row is used.
  __device__ void Load(int row, int count, float* v) const {
    const float* from = AdvanceBytes(origin_, row, row_bytes_);
    if (count == 1) {
      asm volatile("ld.global.nc.f32 %0, [%1];" : "=f"(v[0]) : "l"(from));
    } else if (count == 2) {
      asm volatile("ld.global.nc.v2.f32 {%0, %1}, [%2];"
                   : "=f"(v[0]), "=f"(v[1])
                   : "l"(from));
    } else {
      asm volatile("ld.global.nc.v4.f32 {%0, %1, %2, %3}, [%4];"
                   : "=f"(v[0]), "=f"(v[1]), "=f"(v[2]), "=f"(v[3])
                   : "l"(from));
    }
  }

 private:
  const float* origin_;
  unsigned row_bytes_;
};

// The aligned loads that cover a pack's taps in one row. kShift is the dilation
// modulo the lanes. If kNear it is the dilation itself, and the taps lie in
// adjacent packs; otherwise each has a pack of its own, or straddles two.
template <typename T, int kShift, bool kNear>
class RowLoads {
 public:
  using Values = float[2 * T::kSide * T::kLanes];

  __device__ explicit RowLoads(const Chain& chain) {
#pragma unroll
    for (int i = 0; i < kLoads; ++i) {
      const int x = i / 2;
      columns_[i] = i == (kNear ? kReach : 2 * kHalf)
                        ? Column(chain)
                        : Column(chain, kNear ? (i - kReach) * T::kLanes
                                              : (x - kHalf) * chain.dilation -
                                                    Straddle(x) % Width(i) +
                                                    i % 2 * Width(i));
    }
  }

  __device__ void Load(int row, Values& values) const {
#pragma unroll
    for (int i = 0; i < kLoads; ++i) {
      if (!kNear && i % 2 == 1 && Straddle(i / 2) == 0) continue;
      columns_[i].Load(row, Width(i),
                       values + i / 2 * 2 * T::kLanes + i % 2 * Width(i));
    }
  }

  __device__ static float Tap(const Values& values, int x, int lane) {
    return values[lane +
                  (kNear ? kReach * T::kLanes + (x - kHalf) * kShift
                         : 2 * x * T::kLanes + Straddle(x) % Width(2 * x))];
  }

 private:
  static constexpr int kHalf = T::kSide / 2;
  static constexpr int kReach = (kHalf * kShift + T::kLanes - 1) / T::kLanes;
  static constexpr int kLoads = kNear ? 2 * kReach + 1 : 2 * T::kSide;

  // How far into a pack tap `x` starts.
  __device__ static constexpr int Straddle(int x) {
    return ((x - kHalf) * kShift) & (T::kLanes - 1);
  }

  // A tap that starts halfway is two aligned pairs.
  __device__ static constexpr int Width(int load) {
    return !kNear && Straddle(load / 2) == 2 ? 2 : T::kLanes;
  }

  Column columns_[kLoads];
};

// Every loop unrolls, so that the arrays are registers, and only those in use.
template <typename T, int kShift, bool kNear>
__device__ void ConvolveChain(const float* filter, const float* bias,
                              const Chain& chain) {
  using Loads = RowLoads<T, kShift, kNear>;
  constexpr int kHalf = T::kSide / 2;
  constexpr int kLoaded = T::kRows + 2 * kHalf;
  // Taps that straddle packs take more registers.
  constexpr int kAhead =
      kNear || kShift % 2 == 0 ? T::kAhead : (T::kAhead + 1) / 2;
  const Loads loads(chain);
  typename Loads::Values rows[kLoaded];
  // In place of a row outside the image it loads the nearest, which goes
  // unused.
  const auto load = [&](int r) {
    if (kAhead == 0 || r >= kLoaded) return;
    loads.Load(r < kHalf    ? max(r, kHalf - chain.above)
               : r == kHalf ? r
                            : min(r, chain.below - 1 + kHalf),
               rows[r]);
  };
#pragma unroll
  for (int r = 0; r < kAhead; ++r) load(r);
  float weights[T::kSide * T::kSide];
#pragma unroll
  for (int i = 0; i < T::kSide * T::kSide; ++i) weights[i] = __ldg(filter + i);
  const float start = __ldg(bias);

  // Each row adds to the sums of the kSide outputs around it.
  float sums[T::kRows][T::kLanes];
#pragma unroll
  for (int i = 0; i < kHalf * T::kLanes; ++i) {
    if (i / T::kLanes < T::kRows) sums[i / T::kLanes][i % T::kLanes] = start;
  }
#pragma unroll
  for (int r = 0; r < kLoaded; ++r) {
    const bool inside = r < kHalf ? kHalf - r <= chain.above
                                  : r == kHalf || r - kHalf < chain.below;
    // The assembler would move this row's loads into a branch around it, behind
    // the others. So it counts as zeros if it is outside, and has no branch.
    const bool masked = kAhead > 2 && T::kSide == 3 && r == 2;
    if (masked || inside) {
      if (kAhead == 0) loads.Load(r, rows[r]);
#pragma unroll
      for (int tap = 0; tap < T::kSide * T::kSide; ++tap) {
        const int out = r - tap / T::kSide;
        if (out < 0 || out >= T::kRows) continue;
#pragma unroll
        for (int lane = 0; lane < T::kLanes; ++lane) {
          sums[out][lane] = fmaf(
              weights[tap],
              masked && !inside ? 0 : Loads::Tap(rows[r], tap % T::kSide, lane),
              tap == 0 && r >= kHalf ? start : sums[out][lane]);
        }
      }
    }
    load(r + kAhead);
    const int done = r - 2 * kHalf;
    if (done < 0 || done >= chain.below) continue;
    // A streaming store, so that the output doesn't push the input out of
    // cache.
    float* to = AdvanceBytes(chain.output, done, chain.row_bytes);
    if constexpr (T::kLanes == 1) {
      __stcs(to, sums[done][0]);
    } else {
      __stcs(reinterpret_cast<float4*>(to),
             {sums[done][0], sums[done][1], sums[done][2], sums[done][3]});
    }
  }
}

template <typename T>
__device__ void ConvolveAtAnyDilation(const float* filter, const float* bias,
                                      const Chain& chain) {
  if (chain.dilation % T::kLanes == 0) {
    return ConvolveChain<T, 0, false>(filter, bias, chain);
  }
  if constexpr (T::kLanes == 4) {
    switch (chain.dilation < 4 ? chain.dilation : 4 + chain.dilation % 4) {
      case 1:
        return ConvolveChain<T, 1, true>(filter, bias, chain);
      case 2:
        return ConvolveChain<T, 2, true>(filter, bias, chain);
      case 3:
        return ConvolveChain<T, 3, true>(filter, bias, chain);
      case 5:
        return ConvolveChain<T, 1, false>(filter, bias, chain);
      case 6:
        return ConvolveChain<T, 2, false>(filter, bias, chain);
      default:
        return ConvolveChain<T, 3, false>(filter, bias, chain);
    }
  }
}

// Few threads fit an SM, too few to hide the latency of memory. So each block
// has L2 fetch what later blocks will read.
__device__ inline void Prefetch(const float* input, int64_t share_start,
                                const Geometry& geometry) {
#if __CUDA_ARCH__ >= 900
  const int64_t first = share_start + geometry.prefetch_lead;
  if (threadIdx.x == 0 && geometry.prefetch_lead > 0 &&
      first + geometry.prefetch_bytes <= geometry.count * sizeof(float)) {
    const uintptr_t aligned =
        (reinterpret_cast<uintptr_t>(input) + first) / 16 * 16;
    asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(aligned),
                 "r"(geometry.prefetch_bytes));
  }
#endif
}

// The rows fall into bands of kRows dilations, and each of a band's first
// `dilation` rows starts a chain. A block takes some chains of one image
// through its branches, so the input comes from memory only once.
template <typename T>
__global__ void __launch_bounds__(T::kThreads, T::kBlocksPerSm)
    ChainKernel(const __grid_constant__ Geometry geometry, const float* input,
                const float* weights, const float* bias, float* output) {
  const unsigned image = blockIdx.x / geometry.blocks_per_image;
  const unsigned block = blockIdx.x % geometry.blocks_per_image;
  const int64_t image_start =
      int64_t{image} * (geometry.height * geometry.width);
  Prefetch(input, image_start * sizeof(float) + block * geometry.prefetch_bytes,
           geometry);
  const unsigned packs = geometry.width / T::kLanes;
  // Single pixels are dealt out from the start of a cache line, so that at
  // large dilations a warp's store fills one line and doesn't straddle two.
  unsigned item = block * T::kThreads + threadIdx.x;
  if constexpr (T::kLanes == 1) {
    const unsigned skew = image_start % kLineFloats;
    if (item < skew) return;
    item -= skew;
  }
  const int number = item / packs;
  const int x = item % packs * T::kLanes;
  const int first = blockIdx.y * geometry.branches_per_block;
  // threadIdx.y is 0. It keeps the address in the thread's own registers, where
  // each load of a weight would otherwise have to copy it first.
  int filter =
      first * geometry.channels + image % geometry.channels + threadIdx.y;
  input += image_start;
  output += first * geometry.count + image_start;
#pragma unroll 1
  for (int b = first; b < first + geometry.branches_per_block;
       ++b, filter += geometry.channels, output += geometry.count) {
    const Divisor dilation = geometry.dilations[b];
    const int band = dilation.Into(number);
    const int row = number + band * dilation.value * (T::kRows - 1);
    if (row >= geometry.height) continue;
    const Chain chain = {
        .input = input +
                 ((row - T::kSide / 2 * dilation.value) * geometry.width + x),
        .output = output + (row * geometry.width + x),
        .row_bytes = dilation.value * geometry.width * int{sizeof(float)},
        .x = x,
        .width = geometry.width,
        .dilation = dilation.value,
        .above = band * T::kRows,
        .below = dilation.Into(geometry.height - 1 - row) + 1};
    ConvolveAtAnyDilation<T>(weights + filter * T::kSide * T::kSide,
                             bias + filter, chain);
  }
}

struct LaunchOptions {
  bool block_per_branch = false;  // For inputs too small to fill the card.
  int64_t prefetch_lead = 0;      // In bytes, or 0 for no prefetching.
};

// Returns false, having launched nothing, if 32-bit indices wouldn't do.
template <typename T>
bool Launch(const BranchConvShape& shape, LaunchOptions options,
            const float* input, const float* weights, const float* bias,
            float* output, cudaStream_t stream) {
  Geometry geometry = {};
  geometry.height = shape.height;
  geometry.width = shape.width;
  geometry.channels = shape.channels;
  geometry.count = shape.input_count();
  int64_t chains = 0;
  for (int b = 0; b < shape.branches; ++b) {
    const int64_t dilation = shape.dilations[b];
    const int64_t band = T::kRows * dilation;
    const int64_t reach = shape.height + band + T::kThreads;
    if (reach > INT_MAX / std::max<int64_t>(
                              {dilation, 4 * int64_t{shape.width}, T::kRows})) {
      return false;
    }
    chains = std::max(chains, shape.height / band * dilation +
                                  std::min(dilation, shape.height % band));
    geometry.dilations[b] = Divisor(dilation);
  }
  geometry.blocks_per_image = CeilDiv(
      chains * shape.width / T::kLanes + (T::kLanes == 1 ? kLineFloats - 1 : 0),
      T::kThreads);
  const int64_t blocks =
      geometry.blocks_per_image * shape.batch * shape.channels;
  if (blocks > INT_MAX || shape.weight_count() > INT_MAX) return false;
  geometry.branches_per_block = options.block_per_branch ? 1 : shape.branches;
  geometry.prefetch_bytes = CeilDiv(int64_t{shape.height} * shape.width,
                                    4 * geometry.blocks_per_image) *
                            16;
  geometry.prefetch_lead = options.prefetch_lead;
  ChainKernel<T>
      <<<dim3(blocks, shape.branches / geometry.branches_per_block),
         T::kThreads, 0, stream>>>(geometry, input, weights, bias, output);
  return true;
}

}  // namespace streamlab::chain_conv

#endif  // STREAMLAB_KERNELS_CONV_CHAIN_CONV_CUH_
