#ifndef STREAMLAB_COMMON_HARNESS_WORKER_TRIAL_H_
#define STREAMLAB_COMMON_HARNESS_WORKER_TRIAL_H_

#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "common/harness/memory.h"
#include "common/harness/options.h"
#include "common/harness/study.h"
#include "common/harness/trial.h"

namespace streamlab {

// What a process's CUDA context takes, as measured at the start of the run.
struct ContextSize {
  int64_t device_bytes = 0;
  int64_t host_bytes = 0;
};

// Sets up any variant: on this thread, or on its workers. A worker is told only
// which case it is part of, and builds its schedule from the same study.
absl::StatusOr<std::unique_ptr<Trial>> MakeTrial(
    const Study& study, const Point& point, const Variant& variant,
    const Options& options, ContextSize context, Memory& memory);

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_HARNESS_WORKER_TRIAL_H_
