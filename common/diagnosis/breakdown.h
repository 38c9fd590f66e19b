// Where the time of a traced step goes.

#ifndef STREAMLAB_COMMON_DIAGNOSIS_BREAKDOWN_H_
#define STREAMLAB_COMMON_DIAGNOSIS_BREAKDOWN_H_

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "common/diagnosis/cause.h"
#include "common/diagnosis/replay/replay.h"
#include "common/results/records.h"
#include "common/timeline/timeline.h"

namespace streamlab::diagnosis {

// Each moment belongs to the first part that applies.
enum class Part : uint8_t {
  kColdStart,     // What warming up would remove. Only Diagnose sets it.
  kMigrations,    // Of managed memory. A kernel that needs those pages stalls.
  kFullKernels,   // The running kernels fill the SMs.
  kOtherKernels,  // With memsets, and copies within the card.
  kCommunication,
  kPageableCopies,
  kPinnedCopies,
  // The card is idle, and the thread that issues its next operation is:
  kDataLoader,
  kHostWork,
  kStaging,  // In the call of a pageable copy.
  kSyncs,    // Allocating, or issuing the first operation after a wait.
  kLaunches,
  kQueued,  // Ahead. The operation has been issued.
};
inline constexpr int kPartCount = static_cast<int>(Part::kQueued) + 1;

// For files: "full_kernels".
std::string_view NameOf(Part part);

constexpr bool IsIdle(Part part) { return part >= Part::kDataLoader; }

// Milliseconds of one step, on average.
struct Breakdown {
  double& operator[](Part part) { return parts_ms[static_cast<int>(part)]; }
  double operator[](Part part) const {
    return parts_ms[static_cast<int>(part)];
  }

  std::array<double, kPartCount> parts_ms = {};  // They add up to the step.
  double bus_ms = 0;  // With a pinned copy running, beside kernels or not.
  // With communication running, and the part of that beside a kernel that
  // computes.
  double communication_ms = 0;
  double overlapped_communication_ms = 0;
};

Breakdown BreakDown(const Timeline& timeline, const Replay& replay);

// As a run stores it: "traced_full_kernels_ms", and so on. A part that is 0 is
// left out, and "traced_bus_ms" never is.
Metrics ToMetrics(const Breakdown& breakdown);
std::optional<Breakdown> BreakdownFrom(const Metrics& metrics);

// Returns the cause that takes the most of a step that lasts `step_ms` with no
// profiler. It is unknown if that is under 40% of the step, or if the traced
// work is too long to be this step.
Cause FindLargestCause(const Breakdown& traced, double step_ms);

}  // namespace streamlab::diagnosis

#endif  // STREAMLAB_COMMON_DIAGNOSIS_BREAKDOWN_H_
