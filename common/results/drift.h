// Interleaving protects a ratio from drift: a change in the machine's speed
// over time. A peer is timed after its baseline, so its ratio is not protected.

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

struct Drift {
  // What a verdict must allow for.
  double factor() const {
    return measured ? seen : std::max(seen, kAssumedDrift);
  }

  double seen = 1;  // The slowest median over the fastest.
  bool measured = false;
};

// As in "the baselines drifted by up to 1.04x during the run".
std::string Describe(const Drift& drift);

// False if the case was timed apart from the others of its point.
bool WasInterleaved(const Case& result);

// By experiment and study, the largest drift among the timings of any one of
// its baselines: its samples, its control and its repeats. It counts as
// measured if a baseline was repeated both before and after the peers.
std::map<std::pair<std::string, std::string>, Drift> DriftByStudy(
    const Run& run);

// Widens the interval by `factor` each way, so that a verdict holds whichever
// way the machine drifted.
Estimate AllowForDrift(Estimate ratio, double factor);

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_RESULTS_DRIFT_H_
