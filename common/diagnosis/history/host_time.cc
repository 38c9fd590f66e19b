#include <algorithm>
#include <cstdint>
#include <functional>
#include <queue>
#include <utility>
#include <vector>

#include "common/diagnosis/history/stages.h"

namespace streamlab::diagnosis {
namespace {

// The longest that a host takes to get from one call to the next, if that is
// all it does: in compiled code, in Python, and for each operator on the way.
constexpr int64_t kCompiledIssueNs = 50'000;
constexpr int64_t kPythonIssueNs = 250'000;
constexpr int64_t kOperatorIssueNs = 30'000;

// A thread that has just woken, or has waited for long, has cold caches. It may
// take this many times as long.
constexpr int64_t kColdFactor = 4;
constexpr int64_t kLongWaitNs = 1'000'000;

// With this many operations outstanding, a launch may wait for the queue.
constexpr size_t kDeepQueue = 256;
constexpr int64_t kUnblockedLaunchNs = 10'000;

class HostClock {
 public:
  HostClock(const Timeline& timeline, History& history)
      : timeline_(timeline),
        history_(history),
        threads_(history.threads.size(), {.now_ns = history.window.start_ns}) {
    for (const HostRange& range : timeline.ranges) {
      const int32_t thread = history.ThreadOf(range.thread);
      if (thread != kNoIndex && range.kind == HostRange::Kind::kDataLoader) {
        history.threads[thread].data_loader.Add(range);
      }
    }
  }

  void Visit(Action& action, absl::Span<const Dependency> dependencies) {
    CountOperatorsUpTo(action.at_ns);
    Thread& thread = threads_[action.thread];
    HostActivity& activity = history_.threads[action.thread];
    action.launch_ns = static_cast<float>(std::exchange(thread.call_ns, 0));
    if (action.call != kNoIndex) {
      const int32_t traced = timeline_.calls[action.call].thread;
      thread.cold |= std::exchange(thread.traced, traced) != traced;
    }
    DivideGap({thread.now_ns, action.at_ns}, thread, activity, action);
    thread.operators = 0;
    thread.cold &= action.role != Action::Role::kOperation;
    thread.now_ns = std::max(thread.now_ns, action.at_ns);
    if (action.call == kNoIndex) return;

    const Period call = {
        thread.now_ns,
        std::max(thread.now_ns, timeline_.calls[action.call].end_ns)};
    if (action.role == Action::Role::kOperation) {
      // The action that follows has the time of a call that blocks.
      const Action* next =
          &action == &history_.actions.back() ? nullptr : &action + 1;
      const bool queue_full = IsQueueFull(action);
      if (next != nullptr && next->call == action.call) return;
      thread.call_ns = queue_full
                           ? std::min(call.length_ns(), kUnblockedLaunchNs)
                           : call.length_ns();
    } else if (action.role == Action::Role::kRecord ||
               action.role == Action::Role::kStreamWait) {
      thread.call_ns = IsQueueFull(action)
                           ? std::min(call.length_ns(), kUnblockedLaunchNs)
                           : call.length_ns();
    } else {
      Block(call, dependencies, activity, action);
      thread.cold |= call.length_ns() > kLongWaitNs;
    }
    thread.now_ns = call.end_ns;
  }

 private:
  struct Thread {
    int64_t now_ns = 0;  // Its time is accounted for up to here.
    // Since its last action.
    int64_t call_ns = 0;
    int64_t operators = 0;
    int32_t traced = kNoIndex;  // The traced thread of that action.
    bool cold = true;           // Until it issues an operation.
  };

  void CountOperatorsUpTo(int64_t time_ns) {
    for (; next_range_ < timeline_.ranges.size() &&
           timeline_.ranges[next_range_].start_ns < time_ns;
         ++next_range_) {
      const HostRange& range = timeline_.ranges[next_range_];
      const int32_t thread = history_.ThreadOf(range.thread);
      if (thread != kNoIndex && range.kind == HostRange::Kind::kOperator) {
        ++threads_[thread].operators;
      }
    }
  }

  void DivideGap(Period gap, const Thread& thread, HostActivity& activity,
                 Action& action) const {
    if (gap.length_ns() <= 0) return;
    const int64_t loader_ns = activity.data_loader.Within(gap);
    // The profiler is itself cold in its first step, and as it starts another.
    const auto next_step = std::ranges::upper_bound(
        history_.steps, gap.start_ns, {}, &Period::start_ns);
    const bool cold =
        thread.cold || (next_step != history_.steps.end() &&
                        (next_step <= history_.steps.begin() + 1 ||
                         next_step->start_ns < gap.end_ns));
    const int64_t longest_ns = timeline_.compiled
                                   ? kCompiledIssueNs
                                   : (cold ? kColdFactor : 1) * kPythonIssueNs +
                                         thread.operators * kOperatorIssueNs;
    int64_t issue_ns = gap.length_ns() - loader_ns;
    if (issue_ns > longest_ns) {
      issue_ns =
          std::min(issue_ns, (thread.operators + 1) * kUnblockedLaunchNs);
    }
    action.launch_ns += static_cast<float>(issue_ns);
    action.work_ns = static_cast<float>(gap.length_ns() - issue_ns);
    activity.work.Add({gap.start_ns, gap.end_ns - issue_ns});
  }

  bool IsQueueFull(const Action& action) {
    while (!outstanding_.empty() && outstanding_.top() <= action.at_ns) {
      outstanding_.pop();
    }
    if (action.operation != kNoIndex) {
      outstanding_.push(timeline_.operations[action.operation].end_ns);
    }
    return outstanding_.size() > kDeepQueue &&
           CallKind(timeline_, action) != HostCall::Kind::kGraphLaunch;
  }

  void Block(Period call, absl::Span<const Dependency> dependencies,
             HostActivity& activity, Action& action) const {
    Period own = call;
    for (const Dependency& dependency : dependencies) {
      own.start_ns = std::clamp(
          timeline_.operations[history_.actions[dependency.source].operation]
              .end_ns,
          own.start_ns, own.end_ns);
    }
    action.return_ns = static_cast<float>(own.length_ns());
    if (action.role == Action::Role::kAllocation ||
        CallKind(timeline_, action) == HostCall::Kind::kFree) {
      activity.allocation.Add(own);
    } else if (action.role == Action::Role::kCopyReturn &&
               timeline_.operations[action.operation].pageable &&
               IsBulkCopy(timeline_.operations[action.operation])) {
      activity.pageable_copy.Add(call);
    }
  }

  const Timeline& timeline_;
  History& history_;
  std::vector<Thread> threads_;
  size_t next_range_ = 0;
  std::priority_queue<int64_t, std::vector<int64_t>, std::greater<>>
      outstanding_;  // Their ends.
};

}  // namespace

void DivideHostTime(const Timeline& timeline, History& history) {
  HostClock clock(timeline, history);
  ForEachAction(history,
                [&](int32_t index, absl::Span<const Dependency> dependencies) {
                  clock.Visit(history.actions[index], dependencies);
                });
}

}  // namespace streamlab::diagnosis
