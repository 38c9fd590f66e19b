// Takes one point through the method: check, allocate, warm, poison, run,
// verify, and only then time.

#ifndef STREAMLAB_COMMON_HARNESS_MEASURE_MEASURE_H_
#define STREAMLAB_COMMON_HARNESS_MEASURE_MEASURE_H_

#include <functional>
#include <string>

#include "absl/status/status.h"
#include "common/harness/protocol/messages.h"
#include "common/harness/protocol/options.h"

namespace streamlab {

struct MeasureHooks {
  // Told which variant is about to run.
  std::function<void(const Running&)> announce;
  // Called with what became of a worker that crashed or hung. It must end the
  // process: a hung thread would disturb whatever was timed next.
  std::function<void(const absl::Status&)> exit_with_error;
};

PointResult MeasurePoint(const MeasureTask& task, const Options& options,
                         const MeasureHooks& hooks);

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_HARNESS_MEASURE_MEASURE_H_
