// Records the card's work and the host's calls with CUPTI. Tracing slows
// launches for the rest of the process's life, so a process that traces must
// time nothing.

#ifndef STREAMLAB_COMMON_TRACE_TRACE_H_
#define STREAMLAB_COMMON_TRACE_TRACE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "common/timeline/periods.h"

namespace streamlab {

// Times are on the real-time clock, so that processes can be compared.
struct Activity {
  std::string name;
  std::string kind;  // As in Span.
  int process = 0;
  int64_t stream = 0;
  int64_t start_ns = 0;
  int64_t end_ns = 0;
  float share = 0;          // See ShareOfCard.
  int64_t correlation = 0;  // Equals that of its call, within a process.
  int64_t bytes = 0;
  bool pageable = false;
};

// One that issues work, orders it, waits or allocates.
struct TracedCall {
  std::string name;
  int process = 0;
  int64_t thread = 0;
  int64_t start_ns = 0;
  int64_t end_ns = 0;
  int64_t correlation = 0;
};

struct Trace {
  std::vector<Activity> activities;
  int64_t dropped = 0;  // At least this many records are missing.
  std::vector<TracedCall> calls;
  std::optional<Period> step;  // When the case's clock ran.
};

// The present, on the clock of traces.
int64_t TraceClockNs();

// Starts recording, unless it has started. Call it before making graphs.
// Unimplemented says why it can't: CUPTI is missing, or another tool has it.
absl::Status StartTracing();

bool IsTracing();

// Waits for the current device, and takes what was recorded since the last
// call.
Trace TakeRecordedTrace();

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_TRACE_TRACE_H_
