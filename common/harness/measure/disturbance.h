#ifndef STREAMLAB_COMMON_HARNESS_MEASURE_DISTURBANCE_H_
#define STREAMLAB_COMMON_HARNESS_MEASURE_DISTURBANCE_H_

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "common/results/records.h"

namespace streamlab {

// What else happened to the card while a point was measured. Samples are
// interleaved, so it touches all of the point's cases.
class Disturbance {
 public:
  // Returns true at most ten times a second, since asking the card takes time.
  bool IsDue();

  void NoteThrottling(const std::vector<std::string>& causes);
  void NoteOthers(std::optional<int> processes);

  // Gives a timed case the label `disturbed`, if there was anything.
  void Mark(Case& result) const;

 private:
  double due_ms_ = 0;
  std::set<std::string> throttling_;
  int others_ = 0;
};

// Lets the throttling that one point caused pass before the next begins.
class Cooldown {
 public:
  static constexpr absl::Duration kMaxWait = absl::Seconds(3);

  // Returns once `throttled` is false, or after kMaxWait. A card that outlasts
  // that is throttled even when idle, so it isn't waited for again until it has
  // been seen free.
  void Wait(absl::FunctionRef<bool()> throttled,
            absl::FunctionRef<void(absl::Duration)> sleep = absl::SleepFor);

 private:
  bool timed_out_ = false;
};

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_HARNESS_MEASURE_DISTURBANCE_H_
