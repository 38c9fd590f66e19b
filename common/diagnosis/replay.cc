#include "common/diagnosis/replay.h"

#include <vector>

#include "common/diagnosis/actions.h"
#include "common/diagnosis/contention.h"
#include "common/diagnosis/delays.h"
#include "common/diagnosis/host_time.h"
#include "common/diagnosis/profiler_time.h"
#include "common/diagnosis/waits.h"

namespace streamlab::diagnosis {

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
