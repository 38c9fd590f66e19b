#ifndef STREAMLAB_COMMON_HARNESS_MEASURE_COOLDOWN_H_
#define STREAMLAB_COMMON_HARNESS_MEASURE_COOLDOWN_H_

#include "absl/functional/function_ref.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"

namespace streamlab {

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

#endif  // STREAMLAB_COMMON_HARNESS_MEASURE_COOLDOWN_H_
