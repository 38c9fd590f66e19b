#ifndef STREAMLAB_EXPERIMENTS_STREAM_OVERLAP_LIB_TIMED_RESIZE_H_
#define STREAMLAB_EXPERIMENTS_STREAM_OVERLAP_LIB_TIMED_RESIZE_H_

#include <cuda_runtime_api.h>

#include <cstdint>

namespace streamlab {

// Stands in for a kernel of any input, output and duration: it fills each row
// of the output from the same row of the input, and holds the card for a time.
struct ResizeShape {
  // The element of the input that `index` of the output is copied from.
  __host__ __device__ int64_t Source(int64_t index) const {
    const int64_t step = in_width > out_width ? in_width / out_width : 1;
    return index / out_width * in_width + index % out_width * step % in_width;
  }

  int64_t rows = 1;
  int64_t in_width = 1;
  int64_t out_width = 1;
  int64_t card_threads = 0;  // As many as the card holds at once.
  int64_t nanoseconds = 0;   // Cut to SpinShape's bound.
};

void LaunchTimedResize(const ResizeShape& shape, const float* input,
                       float* output, cudaStream_t stream);

}  // namespace streamlab

#endif  // STREAMLAB_EXPERIMENTS_STREAM_OVERLAP_LIB_TIMED_RESIZE_H_
