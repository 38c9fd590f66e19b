// What a trace can't show of itself. tools/profiler_cost.py measured these on
// an H100 with PyTorch 2.11, on programs of its own.

#ifndef STREAMLAB_COMMON_DIAGNOSIS_HISTORY_COSTS_H_
#define STREAMLAB_COMMON_DIAGNOSIS_HISTORY_COSTS_H_

namespace streamlab::diagnosis {

// The host time that PyTorch's profiler adds for each record.
inline constexpr double kLaunchRecordNs = 6750;
inline constexpr double kCallRecordNs = 2670;
inline constexpr double kOperatorRecordNs = 2260;
inline constexpr double kPythonRecordNs = 460;

// The same for streamlab's own tracer: what a traced step of `inference` or
// `training` on streams takes beyond its median, for each operation.
inline constexpr double kOwnLaunchRecordNs = 2000;

// The most by which a profiler slowed a host.
inline constexpr double kMostProfilerSlowdown = 3.2;

// Freeing the new memory that a pageable download filled, as a share of that
// download's time.
inline constexpr double kReleaseShare = 0.045;

}  // namespace streamlab::diagnosis

#endif  // STREAMLAB_COMMON_DIAGNOSIS_HISTORY_COSTS_H_
