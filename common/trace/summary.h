// Reduces a trace to what a run stores of it.

#ifndef STREAMLAB_COMMON_TRACE_SUMMARY_H_
#define STREAMLAB_COMMON_TRACE_SUMMARY_H_

#include "common/results/records.h"
#include "common/trace/trace.h"

namespace streamlab {

// Returns the metrics that docs/results.md lists. `with_timeline` adds the
// first operations, which the report draws.
TraceSummary Summarize(const CaseId& id, const Trace& trace,
                       bool with_timeline);

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_TRACE_SUMMARY_H_
