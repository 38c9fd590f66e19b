// What Amert et al.'s two scenarios share. They show whose blocks the card
// takes next.

#ifndef STREAMLAB_EXPERIMENTS_STREAM_OVERLAP_STUDIES_PRIORITIES_QUEUE_ORDER_H_
#define STREAMLAB_EXPERIMENTS_STREAM_OVERLAP_STUDIES_PRIORITIES_QUEUE_ORDER_H_

#include <string>

#include "experiments/stream_overlap/lib/scenario.h"

namespace streamlab {

// One of their kernels, on this card. They were sized for two SMs of 2,048
// threads, and ran for seconds.
TimedLaunch Scaled(const Card& card, const char* kernel, int blocks,
                   int threads, double seconds, int stream, double at_s);

// The share of `waiter`'s blocks that started only after the last of `other`'s
// had reached `moment`.
Observation HeldBack(const Scenario& scenario, const std::string& waiter,
                     const std::string& other, double Block::* moment,
                     absl::Span<const float> stamps);

}  // namespace streamlab

#endif  // STREAMLAB_EXPERIMENTS_STREAM_OVERLAP_STUDIES_PRIORITIES_QUEUE_ORDER_H_
