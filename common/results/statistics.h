// Medians, speed-ups and their verdicts. Every result depends on the samples
// alone: not on their order, the machine, or what was computed before.

#ifndef STREAMLAB_COMMON_RESULTS_STATISTICS_H_
#define STREAMLAB_COMMON_RESULTS_STATISTICS_H_

#include <optional>
#include <string_view>

#include "absl/types/span.h"

namespace streamlab {

// `values` must not be empty.
double Median(absl::Span<const double> values);

// The value that a share `fraction` of `values` don't exceed.
double Percentile(absl::Span<const double> values, double fraction);

// With fewer samples on either side there is no interval and no verdict.
inline constexpr size_t kMinSamples = 5;

// A speed-up whose whole interval lies this near 1 is "same".
inline constexpr double kSameWithin = 0.02;

// A 95% percentile bootstrap interval.
struct Interval {
  bool operator==(const Interval&) const = default;

  double low = 0;
  double high = 0;
};

struct Estimate {
  bool operator==(const Estimate&) const = default;

  double value = 0;
  std::optional<Interval> interval;
};

enum class Verdict { kFaster, kSlower, kSame, kInconclusive };

std::string_view ToString(Verdict verdict);

// `samples` must not be empty.
Estimate EstimateMedian(absl::Span<const double> samples);

// The baseline's median over the variant's, or nothing if either is zero.
// Neither side may be empty.
std::optional<Estimate> EstimateSpeedup(absl::Span<const double> baseline,
                                        absl::Span<const double> variant);

Verdict Judge(const Estimate& speedup);

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_RESULTS_STATISTICS_H_
