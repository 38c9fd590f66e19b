#ifndef STREAMLAB_EXAMPLES_GUIDE_LIB_TWICE_H_
#define STREAMLAB_EXAMPLES_GUIDE_LIB_TWICE_H_

#include <cuda_runtime_api.h>

#include <cstdint>

namespace streamlab {

void LaunchTwice(const float* x, float* y, int64_t count, cudaStream_t stream);

}  // namespace streamlab

#endif  // STREAMLAB_EXAMPLES_GUIDE_LIB_TWICE_H_
