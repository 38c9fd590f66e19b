#include "common/harness/measure/disturbance.h"

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/base/clock.h"

namespace streamlab {

bool Disturbance::IsDue() {
  if (NowMs() < due_ms_) return false;
  due_ms_ = NowMs() + 100;
  return true;
}

void Disturbance::NoteThrottling(const std::vector<std::string>& causes) {
  throttling_.insert(causes.begin(), causes.end());
}

void Disturbance::NoteOthers(std::optional<int> processes) {
  others_ = std::max(others_, processes.value_or(0));
}

void Disturbance::Mark(Case& result) const {
  std::vector<std::string> events;
  if (!throttling_.empty()) {
    events.push_back("the card was throttled by " +
                     absl::StrJoin(throttling_, " and "));
  }
  if (others_ > 0) {
    events.push_back(absl::StrCat(
        others_, others_ == 1 ? " other process" : " other processes",
        " had the card open"));
  }
  if (result.status == CaseStatus::kOk && !events.empty()) {
    result.labels["disturbed"] = absl::StrJoin(events, "; ");
  }
}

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
