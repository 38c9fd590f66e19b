// Divides the time of a traced step into categories.

#ifndef STREAMLAB_COMMON_DIAGNOSIS_BREAKDOWN_H_
#define STREAMLAB_COMMON_DIAGNOSIS_BREAKDOWN_H_

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "common/diagnosis/cause.h"
#include "common/diagnosis/history/history.h"
#include "common/results/records.h"
#include "common/timeline/timeline.h"

namespace streamlab::diagnosis {

// What a moment of a step was spent on. The first category that applies counts.
enum class Category : uint8_t {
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
inline constexpr int kCategoryCount = static_cast<int>(Category::kQueued) + 1;

// Returns the category's key in files, such as "full_kernels".
std::string_view NameOf(Category category);

constexpr bool IsIdle(Category category) {
  return category >= Category::kDataLoader;
}

// The milliseconds that a step spends in each category, on average.
struct Breakdown {
  double& operator[](Category category) {
    return categories_ms[static_cast<int>(category)];
  }
  double operator[](Category category) const {
    return categories_ms[static_cast<int>(category)];
  }

  // They add up to the step.
  std::array<double, kCategoryCount> categories_ms = {};
  double bus_ms = 0;  // The time with a pinned copy running, hidden or not.
  // The time with communication running, and how much of it is beside a kernel
  // that computes.
  double communication_ms = 0;
  double overlapped_communication_ms = 0;
};

Breakdown BreakDown(const Timeline& timeline, const History& history);

// Returns the breakdown as a run stores it: "traced_full_kernels_ms", and so
// on. A category that is 0 is left out, and "traced_bus_ms" never is.
Metrics ToMetrics(const Breakdown& breakdown);
std::optional<Breakdown> BreakdownFrom(const Metrics& metrics);

// Returns the cause that takes the most of a step that lasts `step_ms` with no
// profiler. It is unknown if that is under 40% of the step, or if the traced
// work is too long to be this step.
Cause FindLargestCause(const Breakdown& traced, double step_ms);

}  // namespace streamlab::diagnosis

#endif  // STREAMLAB_COMMON_DIAGNOSIS_BREAKDOWN_H_
