// Records the card's work and the host's calls with CUPTI. Tracing slows
// launches for the rest of the process's life, so a process that traces must
// time nothing.

#ifndef STREAMLAB_COMMON_TRACE_TRACE_H_
#define STREAMLAB_COMMON_TRACE_TRACE_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "common/timeline/periods.h"
#include "common/timeline/timeline.h"

namespace streamlab {

// What the processes of one case did. Times are on the real-time clock, so that
// processes can be compared.
struct Trace {
  // A sorted timeline for each process, with CUPTI's own ids of streams. Its
  // calls are those that issue work, order it, wait or allocate.
  std::vector<Timeline> processes;
  int64_t dropped = 0;         // At least this many records are missing.
  std::optional<Period> step;  // The period in which the case's clock ran.
};

// Returns the present time on the clock of traces.
int64_t TraceClockNs();

// Starts recording, unless it has started. Call it before making graphs.
// Unimplemented says why it can't: CUPTI is missing, or another tool has it.
absl::Status StartTracing();

bool IsTracing();

// Waits for the current device, and takes what this process recorded since
// the last call.
Trace TakeRecordedTrace();

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_TRACE_TRACE_H_
