// Finds what a program does only the first time: it creates a context, loads
// modules, sets libraries up, searches for algorithms and fills its allocator.
// docs/diagnose.md gives the rules.

#ifndef STREAMLAB_COMMON_DIAGNOSIS_COLD_START_H_
#define STREAMLAB_COMMON_DIAGNOSIS_COLD_START_H_

#include <optional>

#include "common/diagnosis/evidence.h"
#include "common/diagnosis/replay/replay.h"
#include "common/timeline/timeline.h"

namespace streamlab::diagnosis {

struct ColdStart {
  // The timeline without it. Names keep their ids, but the calls and operations
  // of searches are gone.
  Timeline warm;
  // Of the calls at fault, over the whole trace. It lists no actions.
  Evidence evidence;
};

// Nothing if the trace shows no cold start. Of `replay`, only what ListActions
// fills is read.
std::optional<ColdStart> FindColdStart(const Timeline& timeline,
                                       const Replay& replay);

}  // namespace streamlab::diagnosis

#endif  // STREAMLAB_COMMON_DIAGNOSIS_COLD_START_H_
