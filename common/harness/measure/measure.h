// The measurement of one point. Each variant is checked, set up, warmed and
// verified, and only then timed. docs/method.md gives the reasons.

#ifndef STREAMLAB_COMMON_HARNESS_MEASURE_MEASURE_H_
#define STREAMLAB_COMMON_HARNESS_MEASURE_MEASURE_H_

#include <functional>
#include <string>

#include "absl/status/status.h"
#include "common/harness/protocol/messages.h"
#include "common/harness/protocol/options.h"

namespace streamlab {

// How a measurement speaks to the runner while it works.
struct MeasureHooks {
  // It is told which variant is about to run.
  std::function<void(const Running&)> announce;
  // It is called with what became of a worker that crashed or hung. It must end
  // the process, since a hung thread would disturb whatever was timed next.
  std::function<void(const absl::Status&)> exit_with_error;
};

PointResult MeasurePoint(const MeasureTask& task, const Options& options,
                         const MeasureHooks& hooks);

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_HARNESS_MEASURE_MEASURE_H_
