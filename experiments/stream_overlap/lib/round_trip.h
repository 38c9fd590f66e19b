// Upload an array, run a kernel on it in place, and download it.

#ifndef STREAMLAB_EXPERIMENTS_STREAM_OVERLAP_LIB_ROUND_TRIP_H_
#define STREAMLAB_EXPERIMENTS_STREAM_OVERLAP_LIB_ROUND_TRIP_H_

#include <cstdint>

#include "common/schedule/schedule.h"
#include "kernels/kernels.h"

namespace streamlab {

inline constexpr int64_t kFloatsPerKib = 256;
inline constexpr int64_t kFloatsPerMib = 1024 * kFloatsPerKib;

struct RoundTrip {
  double bytes() const { return static_cast<double>(count) * sizeof(float); }

  // The kernel, on a part of the array, and how exact its result is.
  Kernel Compute(Range input, Range output) const;
  double tolerance() const;

  int64_t count = 0;
  int64_t chunks = 1;
  Step step = Step::kChainRound;
  int repeats = 1;
  bool sincos = false;  // That kernel, in place of `step`.
  Space host = Space::kPinned;
};

// Each has the buffers "input", "device" and "output".

// The whole array at once, on one stream, whatever the number of chunks.
Schedule Serial(RoundTrip job);

// A stream per chunk, issuing all three stages of one chunk before the next.
Schedule DepthFirst(const RoundTrip& job);

// A stream per chunk, issuing one phase of all chunks before the next.
Schedule BreadthFirst(const RoundTrip& job);

}  // namespace streamlab

#endif  // STREAMLAB_EXPERIMENTS_STREAM_OVERLAP_LIB_ROUND_TRIP_H_
