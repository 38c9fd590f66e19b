// Spreading makes a plan whose streamed weights lie evenly over a call's time.
// For layers of one size, that is the policy of evenly spaced resident blocks.

#ifndef STREAMLAB_COMMON_OFFLOAD_SPREAD_H_
#define STREAMLAB_COMMON_OFFLOAD_SPREAD_H_

#include <cstdint>
#include <optional>

#include "common/offload/problem.h"

namespace streamlab::offload {

struct Spreading {
  int64_t ring_bytes = 0;  // The ring gets at least this much.
  // A larger weight is kept, unless it is irregular or has no use. One large
  // weight would otherwise set the size of the ring.
  int64_t largest_streamed = 0;
  // A smaller weight is kept too, which spares the host many uploads.
  int64_t smallest_streamed = 0;
  // Every weight up to this size is streamed before any larger one. The large
  // ones then seldom follow each other, and a smaller ring keeps the bus busy.
  int64_t streamed_first = 0;
  // Whether to keep the weights that cost most for their size. Those are the
  // small ones, and those that a call uses more than once.
  bool keeps_costly = false;
  int64_t largest_packed = 0;  // It sets the size of the scratch region.
  // Every streamed weight that is small enough is packed, and so is this share
  // of the kept ones.
  double packed_share_of_kept = 0;
};

// Returns nothing if the weights that it must keep leave too small a ring.
std::optional<Plan> Spread(const Problem& problem, const Spreading& spreading);

}  // namespace streamlab::offload

#endif  // STREAMLAB_COMMON_OFFLOAD_SPREAD_H_
