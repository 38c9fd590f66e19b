#include <cstddef>
#include <cstdint>

#include "kernels/packing/format.h"

namespace streamlab::packing_internal {
namespace {

// The stores are ordinary ones, since the next kernel reads the values and may
// find them in L2.
__global__ void __launch_bounds__(kThreads)
    UnpackKernel(Format format, const std::byte* __restrict__ packed,
                 uint16_t* values) {
  const Block block = format.block(blockIdx.x);
  // This load comes first so that it is in flight together with the others.
  const ExceptionRange range = ExceptionsOf(format, blockIdx.x, packed);
  UnpackColumns(format, block, threadIdx.x, packed, values);
  __syncthreads();
  PatchExceptions(format, block, range, threadIdx.x, packed, values);
}

}  // namespace

cudaError_t LaunchUnpackKernel(Format format, const std::byte* packed,
                               uint16_t* values, cudaStream_t stream) {
  if (format.blocks() > INT32_MAX) return cudaErrorInvalidConfiguration;
  void* arguments[] = {&format, &packed, &values};
  // Unlike <<<>>> and cudaGetLastError, this gives no earlier call's error.
  return cudaLaunchKernel(UnpackKernel, static_cast<unsigned>(format.blocks()),
                          kThreads, arguments, 0, stream);
}

}  // namespace streamlab::packing_internal
