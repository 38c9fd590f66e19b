#ifndef STREAMLAB_EXPERIMENTS_CONV_BRANCHES_LIB_RECOMMENDATION_H_
#define STREAMLAB_EXPERIMENTS_CONV_BRANCHES_LIB_RECOMMENDATION_H_

#include <string>

#include "common/harness/point.h"

namespace streamlab {

// One sentence on which of a network's variants to use, and why. It prefers the
// simpler of two that the samples can't tell apart. `serial` must have been
// timed.
std::string Recommend(const Outcome& outcome);

}  // namespace streamlab

#endif  // STREAMLAB_EXPERIMENTS_CONV_BRANCHES_LIB_RECOMMENDATION_H_
