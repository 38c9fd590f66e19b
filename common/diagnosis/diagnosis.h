// Finds what limits a traced program, and what each cure would gain.

#ifndef STREAMLAB_COMMON_DIAGNOSIS_DIAGNOSIS_H_
#define STREAMLAB_COMMON_DIAGNOSIS_DIAGNOSIS_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/diagnosis/breakdown.h"
#include "common/diagnosis/bus.h"
#include "common/diagnosis/evidence.h"
#include "common/diagnosis/history/history.h"
#include "common/diagnosis/what_if.h"
#include "common/timeline/timeline.h"

namespace streamlab::diagnosis {

// A cure is worth a finding if it saves this share of a step.
inline constexpr double kLeastGain = 0.05;

// A step's time with no profiler. The range is that of the bus's rates.
struct Prediction {
  double ms = 0;
  double least_ms = 0;
  double most_ms = 0;
};

// One cause that the trace shows, with its cure.
struct Finding {
  Cause cause = Cause::kNothingToGain;
  std::string cure = "none";
  Changes changes;
  std::optional<Prediction> after;  // If the cure changes the time.
  Evidence evidence;
};

// No arrangement of streams makes a step shorter than the longest of these,
// even if no kernel depends on another.
struct StreamBound {
  double ms() const;

  double kernels_ms = 0;  // Packed into the SMs.
  double copies_ms = 0;   // In the busier direction.
  double host_ms = 0;     // The busiest thread's, without its waits.
};

// All that is found in one timeline.
struct Diagnosis {
  // The mean of a traced step, less the cold start.
  double WarmStepMs() const {
    return traced_step_ms - breakdown[Category::kColdStart];
  }

  BusEstimate bus;
  // If the trace has a cold start, the timeline without it. The history, the
  // other findings and all predictions are then of this timeline.
  std::optional<Timeline> warm;
  History history;
  int64_t traced_steps = 0;
  double traced_step_ms = 0;     // Their mean.
  double simulated_step_ms = 0;  // The simulator's version of that.
  double step_ms = 0;            // Predicted, warm and with no profiler.
  Breakdown breakdown;
  std::map<std::string, Prediction> what_if;  // By cure.
  StreamBound stream_bound;
  // A cold start, then growing memory, which can end a program, then cures by
  // their gain, then limits that no cure lifts. Never empty.
  std::vector<Finding> findings;
};

// `timeline` is sorted, and has an operation that is no migration.
Diagnosis Diagnose(const Timeline& timeline,
                   const std::optional<BusRates>& bus = std::nullopt);

// For a timeline that has no kernel's share. If its kernels held each other up,
// so that the simulator reproduces it only if each fills the card, this gives
// them that share and returns true.
bool InferFullKernels(Timeline& timeline);

}  // namespace streamlab::diagnosis

#endif  // STREAMLAB_COMMON_DIAGNOSIS_DIAGNOSIS_H_
