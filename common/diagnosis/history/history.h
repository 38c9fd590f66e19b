// A history restates a timeline as what each host thread did, and what each
// operation waited for. The simulator can run that again, with changes.

#ifndef STREAMLAB_COMMON_DIAGNOSIS_HISTORY_HISTORY_H_
#define STREAMLAB_COMMON_DIAGNOSIS_HISTORY_HISTORY_H_

#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "common/timeline/periods.h"
#include "common/timeline/simulator.h"
#include "common/timeline/timeline.h"

namespace streamlab::diagnosis {

// A copy of at most this size fetches a value, and is no transfer of data.
inline constexpr int64_t kSmallCopyBytes = 64 << 10;

inline bool IsBulkCopy(const DeviceOperation& operation) {
  return operation.uses_bus() && operation.bytes > kSmallCopyBytes;
}

// One thing that a host thread did.
struct Action {
  enum class Role : uint8_t {
    kOperation,    // Issued `operation`.
    kCopyReturn,   // Stayed in the call that issued the copy `operation`.
    kSync,         // Waited for the card.
    kClosingSync,  // Did so to end a step.
    kAllocation,
    kRecord,
    kStreamWait,
    kEnd,  // Reached the end of the last step.
  };

  int64_t at_ns = 0;
  int32_t call = kNoIndex;
  int32_t operation = kNoIndex;
  int32_t thread = 0;  // From 0. Threads that take turns count as one.
  Role role = Role::kOperation;
  // The operation waited for other work, and not for its call.
  bool queued = false;

  // The thread's time since its last action.
  float launch_ns = 0;    // Issuing: the framework and the calls.
  float profiler_ns = 0;  // The profiler's share of that.
  float work_ns = 0;      // Anything else.
  // In a call that blocks, its time after what it waited for.
  float return_ns = 0;

  // Of an operation, as in SimulatedTask.
  float alone_ns = 0;
  float latency_ns = 0;
  float gap_ns = 0;
};

// An order beyond that of a stream. Both ends are indices of actions.
struct Dependency {
  enum class Reason : uint8_t {
    kHostWait,
    kRecordedEvent,  // The trace names the event's stream.
    kInferredEvent,
    kGraphEdge,
    kDefaultStream,
    kConnection,  // Two streams shared one of the card's queues.
    kUnexplained,
  };

  int32_t waiter;
  int32_t source;
  Reason reason;
};

// When a thread did something other than issue work.
struct HostActivity {
  PeriodSet work;
  PeriodSet data_loader;  // It lies within `work`.
  PeriodSet allocation;
  PeriodSet pageable_copy;
};

// The actions of a timeline's steps, and their dependencies.
struct History {
  double step_count() const { return static_cast<double>(steps.size()); }

  // The index of the last step that has begun by `time_ns`, or else 0.
  int64_t StepAt(int64_t time_ns) const;

  // kNoIndex for a traced thread that issues no work.
  int32_t ThreadOf(int32_t traced) const {
    return traced < std::ssize(thread_of) ? thread_of[traced] : kNoIndex;
  }

  std::vector<Period> steps;  // The whole trace is one, if none is marked.
  bool marked = false;
  // From the first step's start, or the end of work from before it, to the end
  // of the last step and its work.
  Period window;
  std::vector<Action> actions;           // In order of issue.
  std::vector<Dependency> dependencies;  // By waiter.
  std::vector<HostActivity> threads;
  std::vector<int32_t> thread_of;  // For each traced thread, or kNoIndex.
  int streams = 0;                 // That have an operation in a step.
};

// `timeline` is sorted, and has an operation that is no migration. `bus` gives
// the rate at which copies in opposite directions slowed each other.
History MakeHistory(const Timeline& timeline, const BusRates& bus);

// Calls `visit(index, dependencies)` for each action in turn.
template <typename Visitor>
void ForEachAction(const History& history, Visitor visit) {
  const Dependency* next = history.dependencies.data();
  const Dependency* const end = next + history.dependencies.size();
  for (int32_t index = 0; index < std::ssize(history.actions); ++index) {
    const Dependency* const first = next;
    while (next != end && next->waiter == index) ++next;
    visit(index, absl::MakeConstSpan(first, next));
  }
}

// The kind of the action's call, or kOther if it has none.
HostCall::Kind CallKind(const Timeline& timeline, const Action& action);

}  // namespace streamlab::diagnosis

#endif  // STREAMLAB_COMMON_DIAGNOSIS_HISTORY_HISTORY_H_
