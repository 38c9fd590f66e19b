// What a CUDA graph costs beyond its kernels. tools/profiler_cost.py measured
// these on an H100 with PyTorch 2.11.

#ifndef STREAMLAB_COMMON_TIMELINE_GRAPH_COSTS_H_
#define STREAMLAB_COMMON_TIMELINE_GRAPH_COSTS_H_

namespace streamlab {

// With no profiler: what a kernel of a graph takes beyond its traced time, and
// the same if it waits for another branch.
inline constexpr float kGraphGapNs = 170;
inline constexpr float kGraphEdgeNs = 530;

// To launch a graph and see its end, and for each branch after the first.
inline constexpr float kLaunchAndWaitNs = 8700;
inline constexpr float kGraphBranchNs = 3200;

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_TIMELINE_GRAPH_COSTS_H_
