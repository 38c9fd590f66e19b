// Drift is a change in the machine's speed over time. Interleaving protects a
// ratio from it, so a ratio whose sides were timed apart must allow for it.

#ifndef STREAMLAB_COMMON_RESULTS_DRIFT_H_
#define STREAMLAB_COMMON_RESULTS_DRIFT_H_

#include <algorithm>
#include <map>
#include <string>
#include <utility>

#include "common/results/records.h"
#include "common/results/run.h"
#include "common/results/statistics.h"

namespace streamlab {

// The least drift allowed for where a run measured none.
inline constexpr double kAssumedDrift = 1.25;

// How far the timings of one study's baselines moved during a run.
struct Drift {
  // Returns the factor that a verdict must allow for.
  double factor() const {
    return measured ? seen : std::max(seen, kAssumedDrift);
  }

  double seen = 1;  // The slowest median over the fastest.
  bool measured = false;
};

// Puts it in words, as in "the baselines drifted by up to 1.04x during the
// run".
std::string Describe(const Drift& drift);

// Whether the case was timed among the others of its point, and not apart.
bool WasInterleaved(const Case& result);

// Returns each study's drift, by experiment and study. That is the largest
// among the timings of any one of its baselines: its samples, its control and
// its repeats. It counts as measured only if a baseline was repeated both
// before and after the peers, as in older runs.
std::map<std::pair<std::string, std::string>, Drift> DriftByStudy(
    const Run& run);

// Widens the interval by `factor` each way, so that a verdict holds whichever
// way the machine drifted.
Estimate AllowForDrift(Estimate ratio, double factor);

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_RESULTS_DRIFT_H_
