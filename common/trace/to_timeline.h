#ifndef STREAMLAB_COMMON_TRACE_TO_TIMELINE_H_
#define STREAMLAB_COMMON_TRACE_TO_TIMELINE_H_

#include "common/timeline/timeline.h"
#include "common/trace/trace.h"

namespace streamlab {

// Sorted, and with the streams and threads of all processes.
Timeline ToTimeline(const Trace& trace);

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_TRACE_TO_TIMELINE_H_
