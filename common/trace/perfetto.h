// Writes a trace as a file for viewers.

#ifndef STREAMLAB_COMMON_TRACE_PERFETTO_H_
#define STREAMLAB_COMMON_TRACE_PERFETTO_H_

#include <string>

#include "common/trace/trace.h"

namespace streamlab {

// Returns the whole trace in Chrome's trace event format, which Perfetto opens
// and
// //analysis:diagnose reads. It has a lane for each stream and thread of each
// process.
std::string ToPerfetto(const Trace& trace);

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_TRACE_PERFETTO_H_
