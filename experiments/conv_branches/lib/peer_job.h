#ifndef STREAMLAB_EXPERIMENTS_CONV_BRANCHES_LIB_PEER_JOB_H_
#define STREAMLAB_EXPERIMENTS_CONV_BRANCHES_LIB_PEER_JOB_H_

#include <string>

#include "experiments/conv_branches/lib/network.h"

namespace streamlab {

// The network as the JSON that torch_network.py reads.
std::string ToPeerJob(const Network& network);

}  // namespace streamlab

#endif  // STREAMLAB_EXPERIMENTS_CONV_BRANCHES_LIB_PEER_JOB_H_
