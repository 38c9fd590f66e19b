// The one rule by which streamlab recommends a variant: take the simplest that
// no more laborious one clearly beats.

#ifndef STREAMLAB_COMMON_RESULTS_RECOMMENDATION_H_
#define STREAMLAB_COMMON_RESULTS_RECOMMENDATION_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "common/results/records.h"
#include "common/results/statistics.h"

namespace streamlab {

inline constexpr char kTooFewSamples[] =
    "There are too few samples for a recommendation; use --preset=quick.";

// A case's speed-up over its own point's baseline. Points are measured minutes
// apart, so their gains can be compared where their times can't.
struct Gain {
  const Case* result = nullptr;
  double value = 1;
  Interval interval = {1, 1};
  // The factor by which the machine alone may have changed the value. It is
  // that between the baseline and its control, or more if the case was timed
  // apart from its baseline.
  double noise = 1;
};

// Returns the gain of each case, baselines included, in their order. A case is
// left out if it or its baseline has too few samples for an interval.
std::vector<Gain> GainsOverBaselines(absl::Span<const Case* const> cases);

// Whether `one` gains 5% more than `other`, beyond the noise of both, and its
// whole interval lies above the other's value.
bool ClearlyBeats(const Gain& one, const Gain& other);

// Goes through the candidates from the simplest, and moves on to each that
// clearly beats the choice so far. There must be at least one.
const Gain& Choose(absl::Span<const Gain> simplest_first);

// Joins the advice for each value of the axis `batch`, a line or more for each.
std::string AdviseOnEachBatch(
    absl::Span<const Case> cases,
    absl::FunctionRef<std::string(int64_t, const std::vector<const Case*>&)>
        advise);

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_RESULTS_RECOMMENDATION_H_
