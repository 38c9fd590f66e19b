// A Program lists what the host does under a plan, over a few calls. The
// prediction and the proof both read it.

#ifndef STREAMLAB_COMMON_OFFLOAD_PROGRAM_H_
#define STREAMLAB_COMMON_OFFLOAD_PROGRAM_H_

#include <cstdint>
#include <variant>
#include <vector>

#include "common/offload/problem.h"
#include "common/offload/streamer.h"

namespace streamlab::offload {

// The stream that computes waits until a weight's latest upload has ended.
struct Await {
  int weight = 0;
};

// The host launches one of the problem's uses.
struct Launch {
  int use = 0;
};

using Program = std::vector<std::variant<Action, Await, Launch>>;

// Returns what a Streamer does in `calls` calls that are as it expects. The
// ring must be that of the plan's layout.
Program ProgramOf(const Problem& problem, const Plan& plan, int64_t ring_bytes,
                  int calls);

}  // namespace streamlab::offload

#endif  // STREAMLAB_COMMON_OFFLOAD_PROGRAM_H_
