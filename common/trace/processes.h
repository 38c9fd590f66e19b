// Brings the traces of several processes together.

#ifndef STREAMLAB_COMMON_TRACE_PROCESSES_H_
#define STREAMLAB_COMMON_TRACE_PROCESSES_H_

#include "common/results/json.h"
#include "common/timeline/timeline.h"
#include "common/trace/trace.h"

namespace streamlab {

// Returns a worker's trace as a message to the process that started it.
Json PackTrace(const Trace& trace);

// Adds the processes and the dropped records of such a message to `trace`.
void AddPackedTrace(const Json& packed, Trace& trace);

// Returns one sorted timeline of all processes, with the trace's step. Streams,
// threads and correlations are numbered again, so that no two processes share
// one.
Timeline JoinProcesses(const Trace& trace);

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_TRACE_PROCESSES_H_
