// Streams of equal spin kernels, whose only demand on the card is room.

#ifndef STREAMLAB_EXPERIMENTS_STREAM_OVERLAP_LIB_SPIN_STREAMS_H_
#define STREAMLAB_EXPERIMENTS_STREAM_OVERLAP_LIB_SPIN_STREAMS_H_

#include <cstdint>

#include "common/schedule/schedule.h"
#include "kernels/kernels.h"

namespace streamlab {

struct SpinStreams {
  SpinShape kernel;
  int64_t streams = 1;
  int64_t per_stream = 1;  // Kernels.
};

enum class IssueOrder {
  kDepthFirst,    // All of one stream's kernels, and then the next stream's.
  kBreadthFirst,  // Every stream's first kernel, and then every second one.
};

Schedule OnStreams(const SpinStreams& job, IssueOrder order);

// The same kernels, all on one stream.
Schedule OnOneStream(const SpinStreams& job);

}  // namespace streamlab

#endif  // STREAMLAB_EXPERIMENTS_STREAM_OVERLAP_LIB_SPIN_STREAMS_H_
