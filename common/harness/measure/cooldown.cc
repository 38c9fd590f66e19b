#include "common/harness/measure/cooldown.h"

namespace streamlab {

void Cooldown::Wait(absl::FunctionRef<bool()> throttled,
                    absl::FunctionRef<void(absl::Duration)> sleep) {
  constexpr absl::Duration kStep = absl::Milliseconds(50);
  for (absl::Duration waited; throttled(); waited += kStep) {
    if (waited >= kMaxWait) timed_out_ = true;
    if (timed_out_) return;
    sleep(kStep);
  }
  timed_out_ = false;
}

}  // namespace streamlab
