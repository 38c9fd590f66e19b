#include <array>
#include <utility>

#include "experiments/stream_overlap/lib/unused_kernels.h"

namespace streamlab {
namespace {

template <int kIndex>
__global__ void Nothing() {}

template <int... kIndices>
std::array<void (*)(), kUnusedKernels> Kernels(
    std::integer_sequence<int, kIndices...>) {
  return {Nothing<kIndices>...};
}

}  // namespace

const void* UnusedKernel(int index) {
  static const auto kernels =
      Kernels(std::make_integer_sequence<int, kUnusedKernels>());
  return reinterpret_cast<const void*>(kernels[index]);
}

}  // namespace streamlab
