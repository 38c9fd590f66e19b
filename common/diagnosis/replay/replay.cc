#include "common/diagnosis/replay/replay.h"

#include <algorithm>
#include <cstdint>
#include <vector>

#include "common/diagnosis/replay/actions.h"
#include "common/diagnosis/replay/contention.h"
#include "common/diagnosis/replay/delays.h"
#include "common/diagnosis/replay/host_time.h"
#include "common/diagnosis/replay/profiler_time.h"
#include "common/diagnosis/replay/waits.h"

namespace streamlab::diagnosis {

int64_t Replay::StepAt(int64_t time_ns) const {
  const auto next =
      std::ranges::upper_bound(steps, time_ns, {}, &Period::start_ns);
  return std::max<int64_t>(0, next - steps.begin() - 1);
}

Replay MakeReplay(const Timeline& timeline, const BusRates& bus) {
  Replay replay = ListActions(timeline);
  const std::vector<Contention> contention = FindContention(timeline, bus);
  InferDependencies(timeline, contention, replay);
  MeasureOperations(timeline, contention, replay);
  DivideHostTime(timeline, replay);
  AllowForProfiler(timeline, replay);
  return replay;
}

HostCall::Kind CallKind(const Timeline& timeline, const Action& action) {
  return action.call == kNoIndex ? HostCall::Kind::kOther
                                 : timeline.calls[action.call].kind;
}

}  // namespace streamlab::diagnosis
