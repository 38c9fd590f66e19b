// Finds what in a trace shows each cause.

#ifndef STREAMLAB_COMMON_DIAGNOSIS_EVIDENCE_H_
#define STREAMLAB_COMMON_DIAGNOSIS_EVIDENCE_H_

#include <cstdint>
#include <vector>

#include "common/diagnosis/cause.h"
#include "common/diagnosis/history/history.h"
#include "common/timeline/timeline.h"

namespace streamlab::diagnosis {

// What a trace shows of one cause.
struct Evidence {
  std::vector<int32_t> actions;  // The actions that are at fault.
  // Their number, time and bytes in one step, on average.
  double count = 0;
  double ms = 0;
  double bytes = 0;
  // These names place the action that took longest: the call or operation, the
  // outermost operator or data loader around it, and the program's own line.
  NameId example = 0;
  NameId in_operator = 0;
  NameId source = 0;
};

// The evidence has no actions if the trace doesn't show `cause`. Migrations are
// no actions, so they have only their figures.
Evidence FindEvidence(const Timeline& timeline, const History& history,
                      Cause cause);

// Sets the operator and the source to what a thread of the history was in at
// `time_ns`.
void Locate(const Timeline& timeline, const History& history, int32_t thread,
            int64_t time_ns, Evidence& evidence);

}  // namespace streamlab::diagnosis

#endif  // STREAMLAB_COMMON_DIAGNOSIS_EVIDENCE_H_
