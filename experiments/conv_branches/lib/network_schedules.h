// Ways to run a Network on cuDNN and cuBLAS. Every layer's output is verified.

#ifndef STREAMLAB_EXPERIMENTS_CONV_BRANCHES_LIB_NETWORK_SCHEDULES_H_
#define STREAMLAB_EXPERIMENTS_CONV_BRANCHES_LIB_NETWORK_SCHEDULES_H_

#include <cstddef>
#include <vector>

#include "common/harness/point.h"
#include "experiments/conv_branches/lib/network.h"

namespace streamlab {

// Adds serial, streams, serial_graph, branch_graph and the peers; and merged
// and merged_graph if some first layers can be one call.
void AddNetworkVariants(Point& point, const Network& network);

// In each stage, the next layer of each branch that it names runs on that
// branch's stream. A stage starts when the last has ended.
void AddStagedVariant(Point& point, const std::string& name,
                      const Network& network,
                      const std::vector<std::vector<size_t>>& stages);

}  // namespace streamlab

#endif  // STREAMLAB_EXPERIMENTS_CONV_BRANCHES_LIB_NETWORK_SCHEDULES_H_
