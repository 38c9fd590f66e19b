// The one loop that takes samples. It serves every variant of a point, whether
// that is a schedule, plain code or Python.

#ifndef STREAMLAB_COMMON_HARNESS_MEASURE_SAMPLER_H_
#define STREAMLAB_COMMON_HARNESS_MEASURE_SAMPLER_H_

#include <functional>
#include <random>
#include <vector>

#include "absl/types/span.h"
#include "common/harness/point.h"
#include "common/harness/protocol/options.h"

namespace streamlab {

// Something to be timed, and its samples so far.
struct SampledJob {
  std::function<void()> prepare;  // It runs before each sample, untimed.
  std::function<Sample()> run;

  std::vector<double> samples_ms;
  std::vector<Sample> samples;     // The last execution of each sample.
  std::vector<double> executions;  // How many each sample is the mean of.
};

// Returns as many samples as the preset's time for a point allows.
int SampleCount(Preset preset, double round_ms);

// Takes `rounds` samples of each job, unless `sampling` asks for another
// number. Each round has every job once, in an order of its own, so a machine
// whose speed drifts affects them all alike.
void TakeSamples(absl::Span<SampledJob* const> jobs, int rounds,
                 const Sampling& sampling, std::mt19937_64& random);

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_HARNESS_MEASURE_SAMPLER_H_
