// Finds what limits a case, and whether its floor can be trusted.
// docs/analysis.md gives the rules.

#ifndef STREAMLAB_ANALYSIS_JUDGE_LIMIT_H_
#define STREAMLAB_ANALYSIS_JUDGE_LIMIT_H_

#include <optional>

#include "common/diagnosis/cause.h"
#include "common/results/records.h"

namespace streamlab::analysis {

// Returns the cause that limits a case. `trace` may be null. `launch_ms` is the
// cost of a launch, or 0 if it wasn't measured.
diagnosis::Cause FindLimit(const Case& result, double median_ms,
                           const TraceSummary* trace, double launch_ms);

// How far above its ceiling a floor may lie without an explanation.
inline constexpr double kFloorTolerance = 0.1;

// Why a floor lies above its ceiling.
enum class FloorGap { kSmall, kLaunchLatency, kUnexplained };

// Returns nothing unless the case has both a floor and a ceiling.
std::optional<FloorGap> CheckFloor(const Case& result, double launch_ms);

}  // namespace streamlab::analysis

#endif  // STREAMLAB_ANALYSIS_JUDGE_LIMIT_H_
