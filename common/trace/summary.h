#ifndef STREAMLAB_COMMON_TRACE_SUMMARY_H_
#define STREAMLAB_COMMON_TRACE_SUMMARY_H_

#include <string>
#include <string_view>

#include "common/results/records.h"
#include "common/trace/trace.h"

namespace streamlab {

// The metrics of docs/results.md, and perhaps the first spans for the report.
TraceSummary Summarize(const CaseId& id, const Trace& trace,
                       bool with_timeline);

// The whole trace in Chrome's trace event format, which Perfetto opens: a lane
// for each stream of each process.
std::string ToPerfetto(const Trace& trace);

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_TRACE_SUMMARY_H_
