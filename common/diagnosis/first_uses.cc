#include "common/diagnosis/first_uses.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <unordered_map>
#include <utility>
#include <vector>

namespace streamlab::diagnosis {
namespace {

// Python gets from one launch to the next in less than this.
constexpr int64_t kSlowUseNs = 250'000;

// The actions of one thread that have a call, with the ranges around them.
class ThreadCalls {
 public:
  ThreadCalls(const Timeline& timeline, const History& history, int32_t thread)
      : timeline_(timeline), origin_ns_(history.window.start_ns) {
    for (const Action& action : history.actions) {
      if (action.thread == thread && action.call != kNoIndex) {
        actions_.push_back(&action);
        in_calls_.Add(timeline.calls[action.call]);
      }
    }
    for (const HostRange& range : timeline.ranges) {
      if (history.ThreadOf(range.thread) != thread) continue;
      if (range.kind == HostRange::Kind::kDataLoader) {
        loaders_.push_back(&range);
      } else if (range.kind == HostRange::Kind::kOperator &&
                 (operators_.empty() ||
                  range.start_ns >= operators_.back()->end_ns)) {
        operators_.push_back(&range);
      }
    }
  }

  int64_t size() const { return std::ssize(actions_); }
  Action::Role role(int64_t index) const { return actions_[index]->role; }
  const HostCall& call(int64_t index) const {
    return timeline_.calls[actions_[index]->call];
  }

  // The name of the kernel that the call launched, or 0.
  NameId KernelOf(int64_t index) const {
    if (role(index) != Action::Role::kOperation) return 0;
    const DeviceOperation& operation =
        timeline_.operations[actions_[index]->operation];
    return operation.kind == DeviceOperation::Kind::kKernel ? operation.name
                                                            : 0;
  }

  bool Waits(int64_t index) const {
    return role(index) == Action::Role::kSync ||
           role(index) == Action::Role::kClosingSync ||
           role(index) == Action::Role::kCopyReturn;
  }

  // The outermost operator around the call, or null.
  const HostRange* OperatorOf(int64_t index) const {
    const HostRange* range = LastBefore(operators_, call(index).start_ns);
    return range != nullptr && call(index).start_ns < range->end_ns ? range
                                                                    : nullptr;
  }

  // Returns when the thread turned to this call: at the end of the call, the
  // operator or the data loader before it. Calls that set memory up are passed.
  int64_t LeadStartNs(int64_t index) const {
    int64_t first = index;
    while (first > 0 && SetsMemoryUp(first - 1)) --first;
    int64_t start_ns = origin_ns_;
    if (first > 0) {
      const HostRange* earlier = OperatorOf(first - 1);
      start_ns = earlier != nullptr && earlier != OperatorOf(index)
                     ? earlier->end_ns
                     : call(first - 1).end_ns;
    }
    const HostRange* loader = LastBefore(loaders_, call(index).start_ns);
    return loader == nullptr ? start_ns : std::max(start_ns, loader->end_ns);
  }

  // The time within `period` in which the thread was in none of these calls.
  int64_t OwnNs(Period period) const {
    return std::max<int64_t>(0, period.length_ns()) - in_calls_.Within(period);
  }

 private:
  bool SetsMemoryUp(int64_t index) const {
    return call(index).kind == HostCall::Kind::kAllocate ||
           call(index).kind == HostCall::Kind::kFree ||
           (role(index) == Action::Role::kOperation &&
            timeline_.operations[actions_[index]->operation].kind ==
                DeviceOperation::Kind::kMemset);
  }

  static const HostRange* LastBefore(
      const std::vector<const HostRange*>& ranges, int64_t time_ns) {
    const auto next =
        std::ranges::upper_bound(ranges, time_ns, {}, &Period::start_ns);
    return next == ranges.begin() ? nullptr : *(next - 1);
  }

  const Timeline& timeline_;
  const int64_t origin_ns_;
  std::vector<const Action*> actions_;
  std::vector<const HostRange*> operators_;
  std::vector<const HostRange*> loaders_;
  PeriodSet in_calls_;
};

// Kernels that were launched between two records, and then waited for.
struct TimedKernels {
  std::set<NameId> kernels;
  int64_t first = 0;  // The first call, which may warm those kernels up.
  bool warmed_up = false;
};

// Returns the kernels whose timing the call `last` ends, if it ends one. The
// timing begins at the call `earliest` or later.
std::optional<TimedKernels> TimedUpTo(const ThreadCalls& calls,
                                      int64_t earliest, int64_t last) {
  if (last == 0 || !calls.Waits(last) ||
      calls.role(last - 1) != Action::Role::kRecord) {
    return std::nullopt;
  }
  TimedKernels timed;
  std::set<NameId> seen;
  for (int64_t index = last - 2; index >= earliest && !calls.Waits(index);
       --index) {
    if (calls.KernelOf(index) != 0) seen.insert(calls.KernelOf(index));
    if (calls.role(index) == Action::Role::kRecord) {
      timed.kernels.merge(seen);
      timed.first = index;
    }
  }
  if (timed.kernels.empty()) return std::nullopt;
  const auto prepares = [&](int64_t index) {
    return calls.OperatorOf(index) == calls.OperatorOf(last) &&
           calls.role(index) != Action::Role::kCopyReturn &&
           (calls.KernelOf(index) == 0 ||
            timed.kernels.contains(calls.KernelOf(index)));
  };
  while (timed.first > earliest && prepares(timed.first - 1)) {
    timed.warmed_up |= calls.KernelOf(--timed.first) != 0;
  }
  return timed;
}

// A search times different kernels one after another, and the program then goes
// on with one of them. Steps that a program times have kernels in common, and
// are not each warmed up.
std::vector<Period> FindSearches(const ThreadCalls& calls) {
  struct Run {
    int64_t first = 0;
    int64_t last = 0;
    std::set<std::set<NameId>> candidates;
    int warmed_up = 0;  // It counts candidates.
  };
  std::vector<Run> runs;
  std::unordered_map<NameId, int64_t> last_launches;
  for (int64_t index = 0; index < calls.size(); ++index) {
    last_launches[calls.KernelOf(index)] = index;
    const int64_t earliest = runs.empty() ? 0 : runs.back().last + 1;
    std::optional<TimedKernels> timed = TimedUpTo(calls, earliest, index);
    if (!timed) continue;
    if (runs.empty() || timed->first > earliest) {
      runs.push_back({.first = timed->first});
    }
    runs.back().last = index;
    if (runs.back().candidates.insert(std::move(timed->kernels)).second &&
        timed->warmed_up) {
      ++runs.back().warmed_up;
    }
  }
  std::vector<Period> searches;
  for (const auto& [first, last, candidates, warmed_up] : runs) {
    std::map<NameId, size_t> counts;
    for (const std::set<NameId>& kernels : candidates) {
      for (const NameId kernel : kernels) ++counts[kernel];
    }
    bool goes_on = false;
    bool in_common = false;
    for (const auto& [kernel, count] : counts) {
      goes_on |= last_launches[kernel] > last;
      in_common |= count == candidates.size();
    }
    const HostRange* around = calls.OperatorOf(first);
    if (!goes_on) continue;
    if (around != nullptr && around == calls.OperatorOf(last)) {
      if (candidates.size() < 2) continue;
      searches.push_back({std::max(around->start_ns, calls.LeadStartNs(first)),
                          calls.call(last).end_ns});
    } else if (warmed_up >= 2 || (candidates.size() >= 3 && !in_common)) {
      searches.push_back({calls.LeadStartNs(first), calls.call(last).end_ns});
    }
  }
  return searches;
}

// Compares each use of an operator with its other uses, and likewise each lead,
// which is the host's time before a launch and outside that launch's operator.
class UseComparer {
 public:
  UseComparer(const ThreadCalls& calls, const History& history,
              const PeriodSet& loads)
      : calls_(calls), steps_(history.steps), loads_(loads) {
    NameId previous = 0;
    for (int64_t index = 0; index < calls.size();) {
      const int64_t first = index;
      const HostRange* around = calls.OperatorOf(first);
      NameId first_kernel = 0;
      NameId last_kernel = 0;
      do {
        if (calls.KernelOf(index) != 0) last_kernel = calls.KernelOf(index);
        if (first_kernel == 0) first_kernel = last_kernel;
        ++index;
      } while (index < calls.size() && around != nullptr &&
               calls.OperatorOf(index) == around);
      if (first_kernel == 0) continue;
      const Period lead = {
          calls.LeadStartNs(first),
          around != nullptr ? around->start_ns : calls.call(first).end_ns};
      Add({0, first_kernel}, lead, previous);
      if (around != nullptr) Add({around->name, last_kernel}, *around, 0);
      ++successions_[{std::exchange(previous, last_kernel), first_kernel}];
    }
  }

  void AddFirstUses(int32_t thread, std::vector<FirstUse>& found) const {
    for (const auto& [key, uses] : uses_) {
      const std::vector<int64_t>& own_ns = uses.own_ns;
      const size_t half = std::max<size_t>(1, own_ns.size() / 2);
      const int64_t habit_ns =
          own_ns.size() == 1
              ? 0
              : *std::max_element(own_ns.begin() + static_cast<int64_t>(half),
                                  own_ns.end());
      for (const SlowUse& use : uses.slow) {
        const int64_t ns = own_ns[use.number];
        if (habit_ns >= ns / kAlikeFactor || !MayBeCold(key, uses, use)) {
          continue;
        }
        const bool proved = key.first != 0 || loads_.Within(use) > 0;
        // The use keeps as much time as a warm one takes.
        const int64_t warm_ns = own_ns.size() == 1 ? 0 : own_ns.back();
        found.push_back({{use.start_ns + warm_ns, use.end_ns},
                         thread,
                         /*searches=*/false,
                         use.number == 0 &&
                             ns >= (proved ? kLongStallNs : kVeryLongStallNs)});
      }
    }
  }

 private:
  // An operator's name and its last kernel, or for a lead 0 and the next one.
  using Key = std::pair<NameId, NameId>;

  struct SlowUse : Period {
    size_t number = 0;    // It counts the uses of one key.
    NameId previous = 0;  // The kernel that was launched before a lead.
  };

  struct Uses {
    std::vector<int64_t> own_ns;
    std::vector<SlowUse> slow;
    int64_t last_ns = 0;
  };

  void Add(Key key, Period period, NameId previous) {
    Uses& uses = uses_[key];
    const int64_t own_ns = calls_.OwnNs(period);
    if (own_ns >= kSlowUseNs) {
      uses.slow.push_back({period, uses.own_ns.size(), previous});
    }
    uses.own_ns.push_back(own_ns);
    uses.last_ns = period.end_ns;
  }

  bool MayBeCold(Key key, const Uses& uses, const SlowUse& use) const {
    const bool loads = loads_.Within(use) > 0;
    const bool several_steps = steps_.size() > 1;
    const bool used_later = several_steps
                                ? use.start_ns < steps_[1].start_ns &&
                                      uses.last_ns >= steps_[1].start_ns
                                : uses.own_ns.size() > 1;
    if (key.first != 0) return loads || used_later;
    // A lead may be the program's own work. It is cold only before a new
    // kernel, and if the program comes to the same place again without it.
    return use.number == 0 && used_later &&
           (loads || several_steps ||
            successions_.at({use.previous, key.second}) > 2);
  }

  const ThreadCalls& calls_;
  const std::vector<Period>& steps_;
  const PeriodSet& loads_;
  std::map<Key, Uses> uses_;
  // How often one kernel was launched after another.
  std::map<std::pair<NameId, NameId>, int64_t> successions_;
};

}  // namespace

std::vector<FirstUse> FindFirstUses(const Timeline& timeline,
                                    const History& history,
                                    std::vector<Period> loads) {
  std::vector<FirstUse> found;
  for (int32_t thread = 0; thread < std::ssize(history.threads); ++thread) {
    const ThreadCalls calls(timeline, history, thread);
    std::vector<Period> searches = FindSearches(calls);
    // A program that still searches in its last step does so as a habit.
    if (history.steps.size() > 1 && !searches.empty() &&
        searches.back().end_ns > history.steps.back().start_ns) {
      searches.clear();
    }
    for (const Period& search : searches) {
      found.push_back({search, thread, /*searches=*/true, /*certain=*/true});
      loads.push_back(search);
    }
    const PeriodSet loading = UnionOf(loads);
    UseComparer(calls, history, loading).AddFirstUses(thread, found);
  }
  std::ranges::stable_sort(found, {}, &Period::start_ns);
  return found;
}

}  // namespace streamlab::diagnosis
