// Runs a case again that has been verified and timed: the request's first.

#ifndef STREAMLAB_COMMON_HARNESS_RERUN_H_
#define STREAMLAB_COMMON_HARNESS_RERUN_H_

#include <vector>

#include "absl/status/statusor.h"
#include "common/harness/measure.h"
#include "common/harness/options.h"
#include "common/trace/trace.h"

namespace streamlab {

// The trace of one warm execution.
absl::StatusOr<Trace> TraceCase(const PointRequest& request,
                                const Options& options);

// New samples, taken back to back as a peer's are.
absl::StatusOr<std::vector<double>> RepeatCase(const PointRequest& request,
                                               const Options& options);

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_HARNESS_RERUN_H_
