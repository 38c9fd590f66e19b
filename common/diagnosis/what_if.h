// Writes a history as a program for the simulator, as it is or after cures.

#ifndef STREAMLAB_COMMON_DIAGNOSIS_WHAT_IF_H_
#define STREAMLAB_COMMON_DIAGNOSIS_WHAT_IF_H_

#include "common/diagnosis/history/history.h"
#include "common/timeline/simulator.h"
#include "common/timeline/timeline.h"

namespace streamlab::diagnosis {

// The ways in which a simulated program differs from the traced one.
struct Changes {
  bool keep_profiler = false;
  // Bulk copies from and to pageable memory take the bus's rate, and block the
  // host only if their call always does.
  bool pinned = false;
  // Bulk copies get streams of their own, and the host doesn't wait after them.
  // An upload needs no earlier work, and a download needs all of its stream's.
  bool overlap_copies = false;
  // The host waits only to end a step, and for bulk pageable copies.
  bool no_syncs = false;
  // Between its waits and its other work, the host issues everything at once.
  bool graph = false;
  bool no_host_work = false;
  bool no_default_stream = false;
  bool enough_connections = false;
};

// Task i is action i.
SimulatedProgram MakeProgram(const Timeline& timeline, const History& history,
                             const BusRates& bus, const Changes& changes);

}  // namespace streamlab::diagnosis

#endif  // STREAMLAB_COMMON_DIAGNOSIS_WHAT_IF_H_
