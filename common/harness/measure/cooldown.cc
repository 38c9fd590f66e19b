#include "common/harness/measure/cooldown.h"

namespace streamlab {

void Cooldown::Wait(absl::FunctionRef<bool()> throttled,
                    absl::FunctionRef<void(absl::Duration)> sleep) {
  constexpr absl::Duration kStep = absl::Milliseconds(50);
  for (absl::Duration waited; throttled(); waited += kStep) {
    if (waited >= kPatience) futile_ = true;
    if (futile_) return;
    sleep(kStep);
  }
  futile_ = false;
}

}  // namespace streamlab
