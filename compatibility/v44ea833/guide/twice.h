#ifndef STREAMLAB_COMPATIBILITY_V44EA833_GUIDE_TWICE_H_
#define STREAMLAB_COMPATIBILITY_V44EA833_GUIDE_TWICE_H_

#include <cuda_runtime_api.h>

#include <cstdint>

namespace streamlab {

void LaunchTwice(const float* x, float* y, int64_t count, cudaStream_t stream);

}  // namespace streamlab

#endif  // STREAMLAB_COMPATIBILITY_V44EA833_GUIDE_TWICE_H_
