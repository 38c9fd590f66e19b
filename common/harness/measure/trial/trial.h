#ifndef STREAMLAB_COMMON_HARNESS_MEASURE_TRIAL_TRIAL_H_
#define STREAMLAB_COMMON_HARNESS_MEASURE_TRIAL_TRIAL_H_

#include <cstdint>
#include <memory>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "common/harness/define/definition.h"
#include "common/harness/measure/trial/memory.h"
#include "common/schedule/evaluator.h"
#include "common/trace/trace.h"

namespace streamlab {

// A variant that has been set up, and can be run again and again. An error from
// it means that a worker was lost, or that a plain job reported one.
class Trial {
 public:
  using OutputVisitor =
      absl::FunctionRef<absl::Status(const Buffer&, const float*)>;

  virtual ~Trial() = default;

  virtual absl::StatusOr<Sample> Run() = 0;

  // Runs only that one of the variant's parts, and returns its time on the
  // card.
  virtual absl::StatusOr<double> RunAlone(int /*part*/) {
    return absl::InternalError("it has no parts");
  }

  // Poisons what the variant writes, runs it, and shows `visit` each output.
  virtual absl::Status RunAndVisit(OutputVisitor visit) = 0;

  // Runs once more, and returns what the probe sees.
  virtual absl::StatusOr<Observation> RunAndProbe(const VariantDefinition&) {
    return absl::InternalError("workers can't be probed");
  }

  // Returns what the card did since the last call, in every process of this
  // trial.
  virtual absl::StatusOr<Trace> TakeTrace() { return TakeRecordedTrace(); }

  // Runs it on poisoned memory. DataLoss means that its outputs were wrong.
  virtual absl::Status Verify(const Evaluation& expected);

  // How long the set-up took, less the buffers that variants share.
  double startup_ms = 0;
  double graph_build_ms = 0;    // How much of that built a graph.
  int64_t workspace_bytes = 0;  // Device memory beyond the schedule's buffers.
  Metrics metrics;              // What the set-up measured.
};

// Returns the time of a sample, which is its median latency, or else its wall
// time.
double SampleMs(const Sample& sample);

// Returns the schedule that declares a worker's buffers.
Schedule BuffersOf(const PointDefinition& point,
                   const VariantDefinition& variant, int worker);

// Sets up `variant`, or the part of it that `worker` runs, on this thread.
// `memory` must outlive the result.
absl::StatusOr<std::unique_ptr<Trial>> MakeLocalTrial(
    const PointDefinition& point, const VariantDefinition& variant, int worker,
    Memory& memory);

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_HARNESS_MEASURE_TRIAL_TRIAL_H_
