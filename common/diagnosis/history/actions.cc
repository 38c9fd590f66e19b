#include <algorithm>
#include <cstdint>
#include <optional>
#include <ranges>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "common/diagnosis/history/stages.h"

namespace streamlab::diagnosis {
namespace {

using Role = Action::Role;

// An operation that starts this soon after the last of its stream was queued.
constexpr int64_t kBackToBackNs = 10'000;

// A thread issues nothing while it waits. So an operation with no call that ran
// within a wait for the device was issued before that.
void IssueBeforeWaits(const Timeline& timeline, std::vector<Action>& actions) {
  std::vector<const HostCall*> waits;
  for (const HostCall& call : timeline.calls) {
    if (call.kind == HostCall::Kind::kDeviceSync) waits.push_back(&call);
  }
  for (Action& action : actions) {
    if (action.call != kNoIndex || action.thread == kNoIndex) continue;
    const auto next =
        std::ranges::upper_bound(waits, action.at_ns, {}, &Period::start_ns);
    if (next == waits.begin()) continue;
    const HostCall& wait = **(next - 1);
    if (wait.thread == action.thread &&
        timeline.operations[action.operation].end_ns <= wait.end_ns) {
      action.at_ns = wait.start_ns - 1;
    }
  }
}

// One with no call is taken to be issued with the operation that it queued
// behind, or else as it starts.
std::vector<Action> OperationActions(const Timeline& timeline) {
  const std::vector<int32_t> launches = FindLaunchCalls(timeline);
  std::vector<Action> actions;
  // Pages that stay unused cost nothing, and growing would copy the list.
  actions.reserve(2 * launches.size() + timeline.calls.size() + 1);
  std::unordered_map<int32_t, int32_t> last_of_stream;
  int64_t migrating_until_ns = INT64_MIN;
  for (int32_t index = 0; index < std::ssize(launches); ++index) {
    const DeviceOperation& operation = timeline.operations[index];
    Action action = {.at_ns = operation.start_ns,
                     .call = launches[index],
                     .operation = index,
                     .thread = kNoIndex};
    if (operation.kind == DeviceOperation::Kind::kMigration) {
      migrating_until_ns = std::max(migrating_until_ns, operation.end_ns);
      actions.push_back(action);
      continue;
    }
    const auto [last, is_first] =
        last_of_stream.try_emplace(operation.stream, index);
    if (action.call != kNoIndex) {
      action.at_ns = timeline.calls[action.call].start_ns;
      action.thread = timeline.calls[action.call].thread;
    } else if (!is_first) {
      action.thread = actions[last->second].thread;
      if (operation.start_ns -
              std::max(migrating_until_ns,
                       timeline.operations[last->second].end_ns) <
          kBackToBackNs) {
        action.at_ns = actions[last->second].at_ns;
      }
    }
    last->second = index;
    actions.push_back(action);
  }
  // A migration's time is already within the kernel, the wait or the host's
  // work that it held up.
  std::erase_if(actions, [&](const Action& action) {
    return timeline.operations[action.operation].kind ==
           DeviceOperation::Kind::kMigration;
  });
  IssueBeforeWaits(timeline, actions);
  return actions;
}

// Sets the steps and the window, and drops the operations issued outside them.
void KeepSteps(const Timeline& timeline, History& history) {
  for (const Period& step : timeline.steps) {
    if (history.steps.empty() ||
        step.start_ns >= history.steps.back().end_ns - kBackToBackNs) {
      history.steps.push_back(step);
    }
  }
  const auto in_steps = [&](const Action& action) {
    return !history.steps.empty() &&
           action.at_ns >= history.steps.front().start_ns &&
           action.at_ns < history.steps.back().end_ns;
  };
  if (std::ranges::none_of(history.actions, in_steps)) {
    const Period span = timeline.Span();
    history.steps = {
        {std::min(span.start_ns,
                  std::ranges::min(history.actions, {}, &Action::at_ns).at_ns),
         span.end_ns}};
    history.window = history.steps[0];
    return;
  }
  history.marked = true;
  history.window = {history.steps.front().start_ns,
                    history.steps.back().end_ns};
  int64_t first_start_ns = INT64_MAX;
  for (const Action& action : history.actions) {
    if (!in_steps(action)) continue;
    const DeviceOperation& operation = timeline.operations[action.operation];
    first_start_ns = std::min(first_start_ns, operation.start_ns);
    history.window.end_ns = std::max(history.window.end_ns, operation.end_ns);
  }
  history.window.start_ns =
      std::clamp(timeline.earlier_work_end_ns, history.window.start_ns,
                 std::max(history.window.start_ns, first_start_ns));
  for (const Action& action : history.actions) {
    const int64_t end_ns = timeline.operations[action.operation].end_ns;
    if (!in_steps(action) && end_ns <= first_start_ns) {
      history.window.start_ns = std::max(history.window.start_ns, end_ns);
    }
  }
  std::erase_if(history.actions,
                [&](const Action& action) { return !in_steps(action); });
}

// Numbers the threads that issue work. Those that share a stream and hardly
// ever call at once, as the threads of a forward and a backward pass, are one.
void NumberThreads(const Timeline& timeline, History& history) {
  int32_t traced = 0;
  for (const HostCall& call : timeline.calls) {
    traced = std::max(traced, call.thread + 1);
  }
  std::vector<int64_t> launches(traced);
  std::vector<int32_t> partner(traced, kNoIndex);
  std::unordered_map<int32_t, int32_t> first_user;
  for (const Action& action : history.actions) {
    const int32_t user =
        first_user
            .try_emplace(timeline.operations[action.operation].stream, kNoIndex)
            .first->second;
    if (action.call == kNoIndex) continue;
    if (user == kNoIndex) {
      first_user[timeline.operations[action.operation].stream] = action.thread;
    } else if (user != action.thread && partner[action.thread] == kNoIndex) {
      partner[action.thread] = user;
    }
    ++launches[action.thread];
  }
  history.streams = static_cast<int>(first_user.size());

  std::vector<int64_t> overlaps(traced);
  const HostCall* last = nullptr;
  for (const HostCall& call : timeline.calls) {
    if (launches[call.thread] == 0) continue;
    if (last != nullptr && last->thread != call.thread &&
        call.start_ns < last->end_ns) {
      ++overlaps[call.thread];
      ++overlaps[last->thread];
    }
    if (last == nullptr || call.end_ns > last->end_ns) last = &call;
  }

  history.thread_of.assign(traced, kNoIndex);
  int32_t count = 0;
  for (const Action& action : history.actions) {
    const int32_t thread = action.thread;
    if (thread == kNoIndex || history.thread_of[thread] != kNoIndex) continue;
    const bool takes_turns = partner[thread] != kNoIndex &&
                             history.thread_of[partner[thread]] != kNoIndex &&
                             overlaps[thread] * 100 <= launches[thread];
    history.thread_of[thread] =
        takes_turns ? history.thread_of[partner[thread]] : count++;
  }
  history.threads.resize(std::max(1, count));
  for (Action& action : history.actions) {
    action.thread =
        action.thread == kNoIndex ? 0 : history.thread_of[action.thread];
  }
}

std::optional<Role> RoleOf(HostCall::Kind kind) {
  using enum HostCall::Kind;
  switch (kind) {
    case kRecord:
      return Role::kRecord;
    case kStreamWait:
      return Role::kStreamWait;
    case kAllocate:
      return Role::kAllocation;
    case kStreamSync:
    case kEventSync:
    case kDeviceSync:
    case kFree:
      return Role::kSync;
    default:
      return std::nullopt;
  }
}

void AddHostActions(const Timeline& timeline, History& history) {
  for (size_t index = 0, count = history.actions.size(); index < count;
       ++index) {
    Action action = history.actions[index];
    const DeviceOperation& operation = timeline.operations[action.operation];
    const HostCall::Kind kind = CallKind(timeline, action);
    if (action.call != kNoIndex && operation.uses_bus() &&
        kind != HostCall::Kind::kGraphLaunch &&
        (operation.pageable || kind == HostCall::Kind::kBlockingCopy)) {
      action.role = Role::kCopyReturn;
      history.actions.push_back(action);
    }
  }
  const Period steps = {history.steps.front().start_ns,
                        history.steps.back().end_ns};
  for (int32_t index = 0; index < std::ssize(timeline.calls); ++index) {
    const HostCall& call = timeline.calls[index];
    const std::optional<Role> role = RoleOf(call.kind);
    if (role && history.thread_of[call.thread] != kNoIndex &&
        call.start_ns >= steps.start_ns && call.start_ns < steps.end_ns) {
      history.actions.push_back({.at_ns = call.start_ns,
                                 .call = index,
                                 .thread = history.thread_of[call.thread],
                                 .role = *role});
    }
  }
  std::ranges::sort(history.actions, {}, [](const Action& action) {
    return std::tuple(action.at_ns, action.operation, action.role, action.call);
  });
}

// Where steps repeat, any other wait than a device's could let the next begin.
void MarkClosingSyncs(const Timeline& timeline, History& history) {
  auto step = history.steps.rbegin();
  std::vector<const Period*> worked_in(history.threads.size());
  for (Action& action : history.actions | std::views::reverse) {
    while (step + 1 != history.steps.rend() && action.at_ns < step->start_ns) {
      ++step;
    }
    if (action.role == Role::kOperation) worked_in[action.thread] = &*step;
    if (action.role == Role::kSync && worked_in[action.thread] != &*step &&
        (history.steps.size() == 1 ||
         CallKind(timeline, action) == HostCall::Kind::kDeviceSync)) {
      action.role = Role::kClosingSync;
    }
  }
}

}  // namespace

History ListActions(const Timeline& timeline) {
  History history = {.actions = OperationActions(timeline)};
  KeepSteps(timeline, history);
  NumberThreads(timeline, history);
  AddHostActions(timeline, history);
  MarkClosingSyncs(timeline, history);
  if (history.marked ||
      std::ranges::max(timeline.operations, {}, &Period::end_ns).kind ==
          DeviceOperation::Kind::kMigration) {
    history.actions.push_back({.at_ns = history.steps.back().end_ns,
                               .thread = history.actions.back().thread,
                               .role = Role::kEnd});
  }
  return history;
}

}  // namespace streamlab::diagnosis
