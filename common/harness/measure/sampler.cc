#include "common/harness/measure/sampler.h"

#include <algorithm>
#include <cstdint>
#include <random>
#include <utility>
#include <vector>

#include "common/base/clock.h"
#include "common/harness/measure/trial/trial.h"

namespace streamlab {
namespace {

void TakeSample(SampledJob& job, const Sampling& sampling) {
  job.prepare();
  Sample sample;
  double sum_ms = 0;
  int64_t executions = 0;
  // The wall clock ends the loop for a job whose own times are all zero.
  const double latest_ms = NowMs() + 10 * sampling.least_ms;
  while (executions < sampling.executions ||
         (sum_ms < sampling.least_ms && NowMs() < latest_ms)) {
    sample = job.run();
    sum_ms += SampleMs(sample);
    ++executions;
  }
  job.executions.push_back(static_cast<double>(executions));
  job.samples_ms.push_back(sum_ms / job.executions.back());
  job.samples.push_back(std::move(sample));
}

}  // namespace

int SampleCount(Preset preset, double round_ms) {
  switch (preset) {
    case Preset::kSmoke:
      return 3;
    case Preset::kQuick:
      return static_cast<int>(std::clamp(300 / round_ms, 5.0, 30.0));
    case Preset::kPaper:
      break;
  }
  return static_cast<int>(std::clamp(800 / round_ms, 10.0, 50.0));
}

void TakeSamples(absl::Span<SampledJob* const> jobs, int rounds,
                 const Sampling& sampling, std::mt19937_64& random) {
  if (sampling.samples > 0) rounds = sampling.samples;
  for (SampledJob* job : jobs) {
    const double warm_ms = NowMs() + sampling.warm_up_ms;
    while (NowMs() < warm_ms) {
      job->prepare();
      job->run();
    }
    for (int i = 0; !sampling.interleaved && i < rounds; ++i) {
      TakeSample(*job, sampling);
    }
  }
  std::vector<SampledJob*> order(jobs.begin(), jobs.end());
  for (int i = 0; sampling.interleaved && i < rounds; ++i) {
    std::ranges::shuffle(order, random);
    for (SampledJob* job : order) TakeSample(*job, sampling);
  }
}

}  // namespace streamlab
