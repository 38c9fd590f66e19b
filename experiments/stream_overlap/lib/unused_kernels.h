#ifndef STREAMLAB_EXPERIMENTS_STREAM_OVERLAP_LIB_UNUSED_KERNELS_H_
#define STREAMLAB_EXPERIMENTS_STREAM_OVERLAP_LIB_UNUSED_KERNELS_H_

namespace streamlab {

inline constexpr int kUnusedKernels = 640;

// The address of an empty kernel with no parameters, for cudaLaunchKernel. A
// kernel has only one first launch, so timing that takes many of them.
const void* UnusedKernel(int index);

}  // namespace streamlab

#endif  // STREAMLAB_EXPERIMENTS_STREAM_OVERLAP_LIB_UNUSED_KERNELS_H_
