#ifndef STREAMLAB_EXPERIMENTS_CONV_BRANCHES_LIB_STREAM_GAIN_H_
#define STREAMLAB_EXPERIMENTS_CONV_BRANCHES_LIB_STREAM_GAIN_H_

#include "common/harness/point.h"

namespace streamlab {

// Gives each variant on several streams the metric stream_gain: its speed-up
// over its twin on one stream. For a graph, the launches that both save cancel.
void AddStreamGains(const Outcome& outcome);

}  // namespace streamlab

#endif  // STREAMLAB_EXPERIMENTS_CONV_BRANCHES_LIB_STREAM_GAIN_H_
