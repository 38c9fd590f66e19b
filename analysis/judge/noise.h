// Two runs aren't interleaved, so a case's medians differ between them by more
// than its intervals suggest. This says by how much, from what one run shows.

#ifndef STREAMLAB_ANALYSIS_JUDGE_NOISE_H_
#define STREAMLAB_ANALYSIS_JUDGE_NOISE_H_

#include <map>

#include "common/results/records.h"
#include "common/results/run.h"

namespace streamlab::analysis {

// For each timed case, a factor of at least 1: the spread of its own samples,
// or of the timings of any baseline in its study, or the median case's factor,
// whichever is most.
std::map<CaseId, double> NoiseByCase(const Run& run);

}  // namespace streamlab::analysis

#endif  // STREAMLAB_ANALYSIS_JUDGE_NOISE_H_
