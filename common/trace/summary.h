#ifndef STREAMLAB_COMMON_TRACE_SUMMARY_H_
#define STREAMLAB_COMMON_TRACE_SUMMARY_H_

#include "common/results/records.h"
#include "common/trace/trace.h"

namespace streamlab {

// The metrics of docs/results.md, and perhaps the first spans for the report.
TraceSummary Summarize(const CaseId& id, const Trace& trace,
                       bool with_timeline);

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_TRACE_SUMMARY_H_
