#ifndef STREAMLAB_EXPERIMENTS_STREAM_OVERLAP_LIB_SHORT_SCALE_H_
#define STREAMLAB_EXPERIMENTS_STREAM_OVERLAP_LIB_SHORT_SCALE_H_

#include <cuda_runtime_api.h>

#include <cstdint>

namespace streamlab {

inline constexpr float kShortScaleFactor = 1.23f;

// Gray's short kernel: a thread multiplies each element by that factor. If
// `dependent`, it may start before the kernel ahead of it in the stream has
// ended, and waits for that one itself before it touches memory.
void LaunchShortScale(const float* input, float* output, int64_t count,
                      bool dependent, cudaStream_t stream);

// Whether the card, and the code built for it, can launch in that way.
bool HasDependentLaunch();

}  // namespace streamlab

#endif  // STREAMLAB_EXPERIMENTS_STREAM_OVERLAP_LIB_SHORT_SCALE_H_
