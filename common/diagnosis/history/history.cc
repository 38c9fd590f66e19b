#include "common/diagnosis/history/history.h"

#include <algorithm>
#include <cstdint>
#include <vector>

#include "common/diagnosis/history/contention.h"
#include "common/diagnosis/history/stages.h"

namespace streamlab::diagnosis {

int64_t History::StepAt(int64_t time_ns) const {
  const auto next =
      std::ranges::upper_bound(steps, time_ns, {}, &Period::start_ns);
  return std::max<int64_t>(0, next - steps.begin() - 1);
}

History MakeHistory(const Timeline& timeline, const BusRates& bus) {
  History history = ListActions(timeline);
  const std::vector<Contention> contention = FindContention(timeline, bus);
  InferDependencies(timeline, contention, history);
  MeasureOperations(timeline, contention, history);
  DivideHostTime(timeline, history);
  AllowForProfiler(timeline, history);
  return history;
}

HostCall::Kind CallKind(const Timeline& timeline, const Action& action) {
  return action.call == kNoIndex ? HostCall::Kind::kOther
                                 : timeline.calls[action.call].kind;
}

}  // namespace streamlab::diagnosis
