// The timing of one point's trials, once they have been set up and verified.

#ifndef STREAMLAB_COMMON_HARNESS_MEASURE_TIMED_TRIALS_H_
#define STREAMLAB_COMMON_HARNESS_MEASURE_TIMED_TRIALS_H_

#include <cstdint>
#include <deque>
#include <functional>
#include <limits>
#include <map>
#include <memory>
#include <string>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "common/harness/measure/sampler.h"
#include "common/harness/measure/trial/memory.h"
#include "common/harness/measure/trial/trial.h"
#include "common/harness/protocol/messages.h"
#include "common/harness/protocol/options.h"

namespace streamlab {

// A trial that has been verified and warmed.
struct PreparedTrial {
  std::string variant;  // Of a floor, the first variant that has it.
  std::unique_ptr<Trial> trial;
  double estimate_ms = std::numeric_limits<double>::infinity();
  int64_t operations = 0;
  SampledJob job;
  std::deque<SampledJob> alone;  // Of each part, if there are several.
};

// How timing speaks to the measurement around it.
struct TimingHooks {
  // It is told how long all the samples should take, before the first.
  std::function<void(double)> expect_ms;
  // It is told which variant fails if the next sample crashes, or "" for all.
  std::function<void(const std::string&)> before_sample;
  // It is called if a sample fails, and must end the process.
  std::function<void(const absl::Status&)> exit_with_error;
};

// The trials of a point's variants and floors, and their samples. What the
// constructor is given, and the trials' memory, must outlive it.
class TimedTrials {
 public:
  TimedTrials(const Study& study, const PointDefinition& point,
              const MeasureTask& task, const Options& options,
              TimingHooks hooks)
      : study_(study),
        point_(point),
        task_(task),
        options_(options),
        hooks_(std::move(hooks)) {}

  // Keeps a variant's verified trial, with an estimate of how long it takes.
  absl::Status Keep(const std::string& name, std::unique_ptr<Trial> trial,
                    const Sample& warm_up);

  // Keeps the fastest of the floor's candidates, to be timed with the variants.
  // A floor that doesn't fit in memory is done without.
  absl::Status ChooseFloor(
      const VariantDefinition& variant,
      absl::FunctionRef<Memory&(const VariantDefinition&)> memory_of);

  // Returns a variant's trial, or null if none is kept.
  const PreparedTrial* Find(const std::string& name) const;

  // These destroy one variant's trial or every variant's, with any workers.
  void Drop(const std::string& name) { prepared_.erase(name); }
  void DropVariants() { prepared_.clear(); }

  // Samples the trials of `cases`, with their control, parts and floors.
  void Time(absl::Span<const Case> cases);

  // Gives a case its samples and the metrics that follow from them.
  void Record(Case& result) const;

 private:
  // `blamed` is the variant that fails if the job crashes, or "" for all.
  SampledJob JobFor(const PreparedTrial& prepared, const std::string& blamed);
  SampledJob AloneJobFor(const PreparedTrial& prepared, int part);

  const Study& study_;
  const PointDefinition& point_;
  const MeasureTask& task_;
  const Options& options_;
  const TimingHooks hooks_;
  std::map<std::string, PreparedTrial> prepared_;
  std::map<const Floor*, PreparedTrial> floors_;
  SampledJob control_;
};

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_HARNESS_MEASURE_TIMED_TRIALS_H_
