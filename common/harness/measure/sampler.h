// Has Google Benchmark take the samples of one point, in random interleaving.

#ifndef STREAMLAB_COMMON_HARNESS_MEASURE_SAMPLER_H_
#define STREAMLAB_COMMON_HARNESS_MEASURE_SAMPLER_H_

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "common/harness/point.h"
#include "common/harness/protocol/options.h"

namespace streamlab {

// Hands Google Benchmark its flags. A value that it rejects makes it end the
// process, after calling `on_bad_value`.
absl::Status InitializeSampler(const Options& options, void (*on_bad_value)());

// As many samples as the preset's time for a point allows, within its limits.
int SampleCount(Preset preset, double round_ms);

struct SampledJob {
  std::string name;
  // Called before each sample, outside the clock.
  std::function<void()> prepare;
  std::function<Sample()> run;

  std::vector<double> samples_ms;
  std::vector<Sample> samples;  // The last execution of each sample.
};

// Takes `count` samples of one execution each, unless Google Benchmark's flags
// say otherwise. Returns its report in each format that the options ask for.
std::map<std::string, std::string> TakeSamples(
    const std::vector<SampledJob*>& jobs, int count, const Options& options);

// The same reports for a point that was measured earlier. A run doesn't store
// CPU times, so those are 0.
std::map<std::string, std::string> ReportStoredSamples(
    const std::vector<Case>& cases, const Options& options);

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_HARNESS_MEASURE_SAMPLER_H_
