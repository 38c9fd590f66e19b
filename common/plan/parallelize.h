// From a serial Schedule to a parallel one.
//
//   const Schedule parallel = Parallelize(serial, [](const Kernel& kernel) {
//     return KernelCost{.ms = 0.02, .share = 0.1};
//   }).value();

#ifndef STREAMLAB_COMMON_PLAN_PARALLELIZE_H_
#define STREAMLAB_COMMON_PLAN_PARALLELIZE_H_

#include <functional>

#include "absl/status/statusor.h"
#include "common/schedule/schedule.h"

namespace streamlab {

// Of a launch, or of a copy, whose name is "copy".
struct KernelCost {
  double ms = 0;     // With the card to itself.
  double share = 0;  // Of the SMs, from 0 to 1.
};

// The same buffers, copies and launches, on the streams that are predicted to
// be fastest as a graph, which may be one. The host waits for all at the end.
//
// Only ranges order kernels, so two that share anything else, such as a
// library's workspace, must also share a range that one of them writes. Fails
// if the checker rejects `serial`, or if it has a pause or work on the host.
absl::StatusOr<Schedule> Parallelize(
    const Schedule& serial,
    const std::function<KernelCost(const Kernel&)>& cost, int max_streams = 16);

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_PLAN_PARALLELIZE_H_
