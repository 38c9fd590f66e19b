// The stages by which MakeHistory fills a history, in their order. Each needs
// those before it, and has a source file of its own.

#ifndef STREAMLAB_COMMON_DIAGNOSIS_HISTORY_STAGES_H_
#define STREAMLAB_COMMON_DIAGNOSIS_HISTORY_STAGES_H_

#include "absl/types/span.h"
#include "common/diagnosis/history/contention.h"
#include "common/diagnosis/history/history.h"
#include "common/timeline/timeline.h"

namespace streamlab::diagnosis {

// The number of the card's queues, unless CUDA_DEVICE_MAX_CONNECTIONS is set.
inline constexpr int kDefaultConnections = 8;

// A longer delay than this has some other cause than the launch or wait itself.
inline constexpr float kLongestOverheadNs = 50'000;

// Returns the steps, threads and actions, with no lengths or dependencies.
History ListActions(const Timeline& timeline);

// Fills `history.dependencies`. Calls in a trace name no stream or event, so
// what waited for what is inferred from the order of the calls and from when
// operations started. docs/diagnose.md gives the rules.
void InferDependencies(const Timeline& timeline,
                       absl::Span<const Contention> contention,
                       History& history);

// Sets each operation's length, latency and gap.
void MeasureOperations(const Timeline& timeline,
                       absl::Span<const Contention> contention,
                       History& history);

// Divides each thread's time into issuing, other work and blocking calls, for
// the actions and for `history.threads`.
void DivideHostTime(const Timeline& timeline, History& history);

// Sets how much of each action's time of issuing was the profiler's.
void AllowForProfiler(const Timeline& timeline, History& history);

}  // namespace streamlab::diagnosis

#endif  // STREAMLAB_COMMON_DIAGNOSIS_HISTORY_STAGES_H_
