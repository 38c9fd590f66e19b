#ifndef STREAMLAB_EXPERIMENTS_STREAM_OVERLAP_LIB_UNIT_LENGTH_H_
#define STREAMLAB_EXPERIMENTS_STREAM_OVERLAP_LIB_UNIT_LENGTH_H_

#include <cuda_runtime_api.h>

#include <cstdint>

namespace streamlab {

// Harris's arithmetic: adds sqrt(sin^2 i + cos^2 i), which is 1, to element i.
// The arrays hold the elements from number `first` on, and may be the same.
void LaunchAddUnitLength(const float* input, float* output, int64_t first,
                         int64_t count, cudaStream_t stream);

// For inputs in [0, 1). Sine and cosine are within 2 units in the last place,
// so the length is within 3, and the sum adds one.
inline constexpr double kUnitLengthTolerance = 4 * 0x1p-23;

}  // namespace streamlab

#endif  // STREAMLAB_EXPERIMENTS_STREAM_OVERLAP_LIB_UNIT_LENGTH_H_
