// The tracing of a case, which runs it again after it has been verified and
// timed.

#ifndef STREAMLAB_COMMON_HARNESS_MEASURE_RERUN_H_
#define STREAMLAB_COMMON_HARNESS_MEASURE_RERUN_H_

#include <vector>

#include "absl/status/statusor.h"
#include "common/harness/protocol/messages.h"
#include "common/harness/protocol/options.h"
#include "common/trace/trace.h"

namespace streamlab {

// Returns the trace of one warm execution.
absl::StatusOr<Trace> TraceCase(const TraceTask& task, const Options& options);

// Returns such traces from a process of their own, so that this one can go on
// timing. The case must be on the open card, and have no workers.
absl::StatusOr<std::vector<Trace>> TraceInNewProcess(const CaseId& id,
                                                     int executions);

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_HARNESS_MEASURE_RERUN_H_
