// What limits a case, and whether its floor can be trusted. docs/analysis.md
// gives the rules.

#ifndef STREAMLAB_ANALYSIS_JUDGE_LIMIT_H_
#define STREAMLAB_ANALYSIS_JUDGE_LIMIT_H_

#include <optional>
#include <string_view>

#include "common/results/records.h"

namespace streamlab::analysis {

enum class Limit {
  kLaunches,
  kSmsFull,
  kMemory,
  kBus,
  kHost,
  kSmallKernels,
  kSyncs,
  kUnknown
};

// For tables: "SMs full".
std::string_view ToString(Limit limit);

// To follow "limited by": "SMs that are already full".
std::string_view ToPhrase(Limit limit);

// `trace` may be null. `launch_ms` is the cost of a launch, or 0 if unmeasured.
Limit FindLimit(const Case& result, double median_ms, const TraceSummary* trace,
                double launch_ms);

// How far above its ceiling a floor may lie without an explanation.
inline constexpr double kFloorTolerance = 0.1;

enum class FloorGap { kSmall, kLaunchLatency, kUnexplained };

// Nothing unless the case has both a floor and a ceiling.
std::optional<FloorGap> CheckFloor(const Case& result, double launch_ms);

}  // namespace streamlab::analysis

#endif  // STREAMLAB_ANALYSIS_JUDGE_LIMIT_H_
