#include "common/diagnosis/evidence.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "common/timeline/occupancy.h"

namespace streamlab::diagnosis {
namespace {

// The host is ahead if what it issued starts this much later.
constexpr int64_t kAheadNs = 1'000'000;

constexpr int64_t kLeastGrowthBytes = 64'000'000;
constexpr double kLeastAllocations = 3;

int64_t CallNs(const Timeline& timeline, const Action& action) {
  return action.call == kNoIndex ? 0 : timeline.calls[action.call].length_ns();
}

// The time that `action` lost to `cause`, if it is at fault.
std::optional<double> FaultNs(const Timeline& timeline, const Action& action,
                              absl::Span<const Dependency> dependencies,
                              Cause cause) {
  const auto when = [](bool holds, auto ns) {
    return holds ? std::optional(static_cast<double>(ns)) : std::nullopt;
  };
  if (cause == Cause::kHostWork) {
    return when(action.work_ns > 0, action.work_ns);
  }
  if (cause == Cause::kHiddenSyncs) {
    const bool of_copy =
        action.role == Action::Role::kCopyReturn && !dependencies.empty();
    return when(action.role == Action::Role::kSync || of_copy,
                CallNs(timeline, action));
  }
  if (action.role != Action::Role::kOperation) return std::nullopt;
  const DeviceOperation& operation = timeline.operations[action.operation];
  const auto held_by = [&](Dependency::Reason reason) {
    return std::ranges::count(dependencies, reason, &Dependency::reason) > 0;
  };
  switch (cause) {
    case Cause::kPageableCopies:
      return when(IsBulkCopy(operation) && operation.pageable,
                  operation.length_ns());
    case Cause::kCopiesInLine:
      return when(IsBulkCopy(operation), operation.length_ns());
    case Cause::kBus:
      return when(IsBulkCopy(operation) && !operation.pageable,
                  operation.length_ns());
    case Cause::kSmsFull:
      return when(FillsCard(operation.share) && !operation.communicates,
                  operation.length_ns());
    case Cause::kCommunication:
      return when(operation.communicates, operation.length_ns());
    case Cause::kLaunches:
      return when(CallKind(timeline, action) != HostCall::Kind::kGraphLaunch,
                  action.launch_ns);
    case Cause::kDefaultStream:
      return when(held_by(Dependency::Reason::kDefaultStream),
                  operation.start_ns - action.at_ns);
    case Cause::kConnections:
      return when(held_by(Dependency::Reason::kConnection),
                  operation.start_ns - action.at_ns);
    default:
      return std::nullopt;
  }
}

// By how much an allocator's reserve outgrew the memory in use, within a step.
int64_t UnusedGrowthBytes(const Timeline& timeline, const History& history) {
  int64_t most = 0;
  for (const Period& step : history.steps) {
    const auto first = std::ranges::lower_bound(timeline.memory, step.start_ns,
                                                {}, &MemorySample::time_ns);
    int64_t least_reserved = INT64_MAX;
    int64_t most_allocated = 0;
    for (auto sample = first;
         sample != timeline.memory.end() && sample->time_ns < step.end_ns;
         ++sample) {
      least_reserved = std::min(least_reserved, sample->reserved_bytes);
      most_allocated = std::max(most_allocated, sample->allocated_bytes);
      most = std::max(most, sample->reserved_bytes -
                                std::max(least_reserved, most_allocated));
    }
  }
  return most;
}

// A caching allocator can't reuse memory that another stream has yet to use,
// so it allocates anew for as long as the host stays ahead of the card.
Evidence FindGrowth(const Timeline& timeline, const History& history) {
  Evidence evidence;
  int64_t queued_until_ns = 0;
  // Any program allocates in its first step.
  const int64_t from_ns =
      history.steps[history.steps.size() > 1 ? 1 : 0].start_ns;
  for (int32_t index = 0; index < std::ssize(history.actions); ++index) {
    const Action& action = history.actions[index];
    if (action.role == Action::Role::kOperation) {
      queued_until_ns = std::max(queued_until_ns,
                                 timeline.operations[action.operation].end_ns);
    } else if (action.role == Action::Role::kAllocation &&
               action.at_ns >= from_ns &&
               queued_until_ns > action.at_ns + kAheadNs) {
      evidence.actions.push_back(index);
      evidence.ms += static_cast<double>(CallNs(timeline, action)) / 1e6;
    }
  }
  const double steps = std::max(1.0, history.step_count() - 1);
  evidence.count = static_cast<double>(evidence.actions.size()) / steps;
  evidence.ms /= steps;
  evidence.bytes = static_cast<double>(UnusedGrowthBytes(timeline, history));
  const bool grows =
      timeline.memory.empty() || evidence.bytes >= kLeastGrowthBytes;
  return history.streams > 1 && evidence.count >= kLeastAllocations && grows
             ? evidence
             : Evidence();
}

Evidence FindMigrations(const Timeline& timeline, const History& history) {
  Evidence evidence;
  for (const DeviceOperation& operation : timeline.operations) {
    if (operation.kind == DeviceOperation::Kind::kMigration &&
        operation.end_ns > history.window.start_ns &&
        operation.start_ns < history.window.end_ns) {
      evidence.count += 1 / history.step_count();
      evidence.bytes +=
          static_cast<double>(operation.bytes) / history.step_count();
    }
  }
  return evidence;
}

}  // namespace

void Locate(const Timeline& timeline, const History& history, int32_t thread,
            int64_t time_ns, Evidence& evidence) {
  NameId annotation = 0;
  for (const HostRange& range : timeline.ranges) {
    if (range.start_ns > time_ns) break;
    if (range.end_ns < time_ns || history.ThreadOf(range.thread) != thread) {
      continue;
    }
    if (range.source != 0) evidence.source = range.source;
    if (range.kind == HostRange::Kind::kAnnotation) {
      annotation = range.name;
    } else if (range.kind != HostRange::Kind::kPythonFunction &&
               evidence.in_operator == 0) {
      evidence.in_operator = range.name;
    }
  }
  if (evidence.in_operator == 0) evidence.in_operator = annotation;
}

Evidence FindEvidence(const Timeline& timeline, const History& history,
                      Cause cause) {
  if (cause == Cause::kMigrations) return FindMigrations(timeline, history);
  Evidence evidence;
  int32_t longest = kNoIndex;
  if (cause == Cause::kMemoryGrowth) {
    evidence = FindGrowth(timeline, history);
    if (!evidence.actions.empty()) longest = evidence.actions.back();
  } else {
    double longest_ns = -1;
    ForEachAction(history, [&](int32_t index,
                               absl::Span<const Dependency> dependencies) {
      const Action& action = history.actions[index];
      const std::optional<double> ns =
          FaultNs(timeline, action, dependencies, cause);
      if (!ns) return;
      evidence.actions.push_back(index);
      evidence.ms += *ns / 1e6 / history.step_count();
      if (action.operation != kNoIndex) {
        evidence.bytes +=
            static_cast<double>(timeline.operations[action.operation].bytes) /
            history.step_count();
      }
      if (*ns > longest_ns) {
        longest_ns = *ns;
        longest = index;
      }
    });
    evidence.count =
        static_cast<double>(evidence.actions.size()) / history.step_count();
  }
  if (longest == kNoIndex) return evidence;
  if (cause == Cause::kLaunches) {
    evidence.ms = 0;  // Records and waits are issued too.
    for (const Action& action : history.actions) {
      evidence.ms += action.launch_ns / 1e6 / history.step_count();
    }
  }
  const Action& action = history.actions[longest];
  if (cause == Cause::kHostWork) {
    Locate(timeline, history, action.thread,
           action.at_ns - static_cast<int64_t>(action.work_ns / 2), evidence);
    return evidence;
  }
  const bool of_operation = action.call == kNoIndex ||
                            cause == Cause::kSmsFull ||
                            cause == Cause::kCommunication;
  evidence.example = of_operation ? timeline.operations[action.operation].name
                                  : timeline.calls[action.call].name;
  Locate(timeline, history, action.thread, action.at_ns, evidence);
  return evidence;
}

}  // namespace streamlab::diagnosis
