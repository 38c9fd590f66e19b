// What a trace can't show of itself. tools/profiler_cost.py measured these on
// an H100 with PyTorch 2.11, on programs of its own.

#ifndef STREAMLAB_COMMON_DIAGNOSIS_COSTS_H_
#define STREAMLAB_COMMON_DIAGNOSIS_COSTS_H_

namespace streamlab::diagnosis {

// The host time that a profiler adds for each record.
inline constexpr double kCallRecordNs = 3320;
inline constexpr double kOperatorRecordNs = 2750;
inline constexpr double kPythonRecordNs = 370;

// The most by which it slowed a host.
inline constexpr double kMostProfilerSlowdown = 3.2;

// With no profiler: what a kernel of a graph takes beyond its traced time, the
// same if it waits for another branch, and what it takes to launch a graph and
// see its end.
inline constexpr float kGraphGapNs = 170;
inline constexpr float kGraphEdgeNs = 170;
inline constexpr float kLaunchAndWaitNs = 8700;

// Freeing the new memory that a pageable download filled, as a share of that
// download's time.
inline constexpr double kReleaseShare = 0.045;

}  // namespace streamlab::diagnosis

#endif  // STREAMLAB_COMMON_DIAGNOSIS_COSTS_H_
