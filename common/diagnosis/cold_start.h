// Finds what a program does only the first time: it creates a context, loads
// modules, sets libraries up, searches for algorithms and fills its allocator.
// docs/diagnose.md gives the rules.

#ifndef STREAMLAB_COMMON_DIAGNOSIS_COLD_START_H_
#define STREAMLAB_COMMON_DIAGNOSIS_COLD_START_H_

#include <optional>

#include "common/diagnosis/evidence.h"
#include "common/diagnosis/history/history.h"
#include "common/timeline/timeline.h"

namespace streamlab::diagnosis {

// A cold start, and the timeline that is left without it.
struct ColdStart {
  // The timeline without it. Names keep their ids, but the calls and operations
  // of searches are gone.
  Timeline warm;
  // Its figures are for the whole trace, and it lists no actions.
  Evidence evidence;
};

// Returns nothing if the trace shows no cold start. Of `history`, only what
// ListActions fills is read.
std::optional<ColdStart> FindColdStart(const Timeline& timeline,
                                       const History& history);

}  // namespace streamlab::diagnosis

#endif  // STREAMLAB_COMMON_DIAGNOSIS_COLD_START_H_
