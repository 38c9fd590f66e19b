#include "common/diagnosis/cold_start.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <string_view>
#include <unordered_set>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "common/diagnosis/first_uses.h"
#include "common/timeline/periods.h"

namespace streamlab::diagnosis {
namespace {

// A library also loads outside CUDA's calls. So a whole gap in the card's work
// is cold if it is at most this many times the cold calls in it.
constexpr int64_t kGapFactor = 10;

// Time in a call that waits for nothing, while the card has nothing to do.
struct Stall : Period {
  Period gap;  // The card's idle time around it, within its step.
  int32_t call = 0;
  NameId kernel = 0;  // That the call launched.
  int64_t step = 0;
  bool first = false;  // No earlier call has its name and its kernel.
  bool loads = false;  // The trace says that it loaded or created something.
};

bool IsLoadingCall(std::string_view name) {
  constexpr std::string_view kWords[] = {"ModuleLoad", "LibraryLoad",
                                         "CtxCreate", "CtxRetain", "cuInit"};
  return std::ranges::any_of(kWords, [&](std::string_view word) {
    return absl::StrContains(name, word);
  });
}

// Copies and waits may be for work that the trace doesn't have, and a profiler
// makes every launch of a graph slow.
bool CanBeCold(const HostCall& call, std::string_view name) {
  using enum HostCall::Kind;
  return call.kind == kAllocate || call.kind == kFree ||
         (call.kind == kOther && !absl::StrContains(name, "Memcpy"));
}

// The times within the window for which the card is idle before an operation,
// each with the time at which that operation was issued.
std::vector<std::pair<Period, int64_t>> FindIdleGaps(const Timeline& timeline,
                                                     const History& history) {
  std::vector<int64_t> issued_ns(timeline.operations.size(), INT64_MAX);
  for (const Action& action : history.actions) {
    if (action.role == Action::Role::kOperation) {
      issued_ns[action.operation] = action.at_ns;
    }
  }
  std::vector<std::pair<Period, int64_t>> gaps;
  int64_t busy_until_ns = history.window.start_ns;
  for (size_t index = 0;
       const DeviceOperation& operation : timeline.operations) {
    if (operation.start_ns > history.window.end_ns) break;
    if (operation.start_ns > busy_until_ns) {
      gaps.emplace_back(Period{busy_until_ns, operation.start_ns},
                        issued_ns[index]);
    }
    busy_until_ns = std::max(busy_until_ns, operation.end_ns);
    ++index;
  }
  return gaps;
}

Period Intersection(Period a, Period b) {
  return {std::max(a.start_ns, b.start_ns), std::min(a.end_ns, b.end_ns)};
}

// In order of time. None lies within another, as a driver's call does within
// the runtime's.
std::vector<Stall> FindStalls(const Timeline& timeline,
                              const History& history) {
  const auto gaps = FindIdleGaps(timeline, history);
  PeriodSet loads;
  for (const Period& load : timeline.module_loads) loads.Add(load);
  std::vector<NameId> kernels(timeline.calls.size());
  for (const Action& action : history.actions) {
    if (action.role == Action::Role::kOperation && action.call != kNoIndex) {
      kernels[action.call] = timeline.operations[action.operation].name;
    }
  }
  std::vector<Stall> stalls;
  std::unordered_set<int64_t> seen;
  for (int32_t index = 0; index < std::ssize(timeline.calls); ++index) {
    const HostCall& call = timeline.calls[index];
    const std::string_view name = timeline.names[call.name];
    const bool first =
        seen.insert(int64_t{call.name} << 32 | kernels[index]).second;
    const bool has_load = loads.Within(call) > 0;
    if ((call.length_ns() < kShortStallNs && !has_load) ||
        history.ThreadOf(call.thread) == kNoIndex || !CanBeCold(call, name)) {
      continue;
    }
    // A call that loads or frees first waits for the card, so its stall is in
    // the last gap that begins before it returns. A launch can outlast the
    // kernel that it starts, and then its stall is in the gap before that.
    auto gap = std::ranges::partition_point(gaps, [&](const auto& each) {
      return each.first.start_ns < call.end_ns;
    });
    if (gap == gaps.begin()) continue;
    const auto overlap_ns = [&](auto each) {
      return Intersection(each->first, call).length_ns();
    };
    --gap;
    if (gap != gaps.begin() && overlap_ns(gap - 1) > overlap_ns(gap)) --gap;
    const auto [idle, issued_ns] = *gap;
    const int64_t step = history.StepAt(call.start_ns);
    const Period in_step = Intersection(idle, history.steps[step]);
    const Stall stall = {Intersection(call, in_step),
                         in_step,
                         index,
                         kernels[index],
                         step,
                         first,
                         has_load || IsLoadingCall(name)};
    // With work queued, something else kept the card from it.
    if (issued_ns >= call.start_ns &&
        stall.length_ns() >= (has_load ? 1 : kShortStallNs) &&
        (stalls.empty() || stall.start_ns >= stalls.back().end_ns)) {
      stalls.push_back(stall);
    }
  }
  return stalls;
}

// The stalls of one call with one kernel.
struct StallGroup {
  // Whether the program stalls like this as a habit.
  bool Recurs(const Stall& stall, bool several_steps) const {
    const int64_t least_ns = stall.length_ns() / kAlikeFactor;
    const auto alike =
        lengths_ns.end() - std::ranges::lower_bound(lengths_ns, least_ns);
    if (stall.step > 0) return alike > 1;
    if (several_steps) return longest_later_ns >= least_ns;
    // Each of several libraries may set itself up with the same call.
    return alike >= (stall.length_ns() >= kVeryLongStallNs ? 6 : 3);
  }

  std::vector<int64_t> lengths_ns;  // Sorted.
  int64_t longest_later_ns = 0;     // After the first step.
};

// Returns none unless `certain`, or some of them could be nothing else.
std::vector<Stall> KeepColdStalls(const Timeline& timeline,
                                  const History& history,
                                  const std::vector<Stall>& stalls,
                                  bool certain) {
  std::map<std::pair<NameId, NameId>, StallGroup> groups;
  const auto group_of = [&](const Stall& stall) -> StallGroup& {
    return groups[{timeline.calls[stall.call].name, stall.kernel}];
  };
  for (const Stall& stall : stalls) {
    StallGroup& group = group_of(stall);
    group.lengths_ns.push_back(stall.length_ns());
    if (stall.step > 0) {
      group.longest_later_ns =
          std::max(group.longest_later_ns, stall.length_ns());
    }
  }
  for (auto& [key, group] : groups) std::ranges::sort(group.lengths_ns);

  const bool several_steps = history.steps.size() > 1;
  std::vector<Stall> cold;
  int64_t first_launches_ns = 0;
  for (const Stall& stall : stalls) {
    const HostCall::Kind kind = timeline.calls[stall.call].kind;
    const bool once = !group_of(stall).Recurs(stall, several_steps);
    const bool sets_up =
        once && stall.step == 0 &&
        stall.length_ns() >= (stall.first || kind == HostCall::Kind::kOther
                                  ? kLongStallNs
                                  : kVeryLongStallNs);
    const bool first_launch = once && stall.first && stall.kernel != 0;
    const bool fills_allocator = kind == HostCall::Kind::kAllocate &&
                                 stall.step == 0 && (once || !several_steps);
    certain |= stall.loads || sets_up;
    if (first_launch) first_launches_ns += stall.length_ns();
    if (stall.loads || sets_up || first_launch || fills_allocator) {
      cold.push_back(stall);
    }
  }
  if (!certain && first_launches_ns < kLongStallNs) cold.clear();
  return cold;
}

// Returns the stalls, and the gaps of which they take enough.
std::vector<Period> WidenStalls(const std::vector<Stall>& cold) {
  std::vector<Period> periods(cold.begin(), cold.end());
  for (auto first = cold.begin(), last = first; first != cold.end();
       first = last) {
    int64_t stalled_ns = 0;
    for (; last != cold.end() && last->gap == first->gap; ++last) {
      stalled_ns += last->length_ns();
    }
    if (first->gap.length_ns() / kGapFactor <= stalled_ns) {
      periods.push_back(first->gap);
    }
  }
  return periods;
}

// Returns the timeline without the calls of searches, and what they issued.
Timeline WithoutSearches(const Timeline& timeline, const History& history,
                         const std::vector<FirstUse>& uses) {
  std::vector<PeriodSet> searches(history.threads.size());
  for (const FirstUse& use : uses) {
    if (use.searches) searches[use.thread].Add(use);
  }
  const auto is_searching = [&](const HostCall& call) {
    const int32_t thread = history.ThreadOf(call.thread);
    return thread != kNoIndex &&
           searches[thread].Within({call.start_ns, call.start_ns + 1}) > 0;
  };
  Timeline rest = timeline;
  rest.operations.clear();
  for (size_t index = 0; const int32_t call : FindLaunchCalls(timeline)) {
    if (call == kNoIndex || !is_searching(timeline.calls[call])) {
      rest.operations.push_back(timeline.operations[index]);
    }
    ++index;
  }
  std::erase_if(rest.calls, is_searching);
  return rest;
}

// Returns the pieces of `periods` within `window` in which no operation runs.
// `periods` are in order of their starts.
std::vector<Period> IdlePieces(const Timeline& timeline, Period window,
                               const std::vector<Period>& periods) {
  std::vector<Period> pieces;
  int64_t now_ns = window.start_ns;
  auto next = timeline.operations.begin();
  for (const Period& period : periods) {
    const int64_t end_ns = std::min(period.end_ns, window.end_ns);
    now_ns = std::max(now_ns, period.start_ns);
    for (; next != timeline.operations.end() && next->start_ns < end_ns;
         ++next) {
      if (next->start_ns > now_ns) pieces.push_back({now_ns, next->start_ns});
      now_ns = std::max(now_ns, next->end_ns);
    }
    if (now_ns < end_ns) pieces.push_back({now_ns, end_ns});
    now_ns = std::max(now_ns, end_ns);
  }
  return pieces;
}

// Returns the calls that allocate before the last first use has ended. A search
// empties a caching allocator, which then fills again by many short calls.
std::vector<Period> EarlyAllocations(const Timeline& timeline,
                                     const std::vector<FirstUse>& uses) {
  int64_t end_ns = INT64_MIN;
  for (const FirstUse& use : uses) {
    if (use.certain) end_ns = std::max(end_ns, use.end_ns);
  }
  std::vector<Period> allocations;
  for (const HostCall& call : timeline.calls) {
    if (call.kind == HostCall::Kind::kAllocate && call.start_ns < end_ns) {
      allocations.push_back(call);
    }
  }
  return allocations;
}

// Counts the stalls and first uses that lie within no other, and names the
// longest. `time` is their union, less the card's other work.
Evidence DescribeColdTime(const Timeline& timeline, const History& history,
                          const std::vector<Stall>& stalls,
                          const std::vector<FirstUse>& uses,
                          const PeriodSet& time) {
  struct Culprit : Period {
    int32_t thread = 0;
    NameId call = 0;
  };
  std::vector<Culprit> culprits;
  culprits.reserve(uses.size() + stalls.size());
  for (const FirstUse& use : uses) culprits.push_back({use, use.thread});
  for (const Stall& stall : stalls) {
    const HostCall& call = timeline.calls[stall.call];
    culprits.push_back({stall, history.ThreadOf(call.thread), call.name});
  }
  std::ranges::stable_sort(culprits, {}, &Period::start_ns);
  Evidence evidence = {.ms = static_cast<double>(time.Within(history.window)) /
                             1e6};
  int64_t counted_until_ns = INT64_MIN;
  for (const Culprit& culprit : culprits) {
    if (culprit.start_ns >= counted_until_ns) ++evidence.count;
    counted_until_ns = std::max(counted_until_ns, culprit.end_ns);
  }
  const Culprit longest = std::ranges::max(culprits, {}, &Period::length_ns);
  evidence.example = longest.call;
  Locate(timeline, history, longest.thread,
         longest.start_ns + longest.length_ns() / 2, evidence);
  return evidence;
}

// Moves all that follows a period of `time` earlier by its length. No operation
// runs in that time, so each keeps its length.
void CutOut(const PeriodSet& time, int64_t origin_ns, Timeline& timeline) {
  const auto move = [&](int64_t& ns) { ns -= time.Within({origin_ns, ns}); };
  const auto move_all = [&](auto& periods) {
    for (Period& period : periods) {
      move(period.start_ns);
      move(period.end_ns);
    }
  };
  // What a library allocated or freed to set itself up is no habit.
  for (HostCall& call : timeline.calls) {
    if ((call.kind == HostCall::Kind::kAllocate ||
         call.kind == HostCall::Kind::kFree) &&
        time.Within(call) > 0) {
      call.kind = HostCall::Kind::kOther;
    }
  }
  move_all(timeline.operations);
  move_all(timeline.calls);
  move_all(timeline.ranges);
  move_all(timeline.steps);
  for (MemorySample& sample : timeline.memory) move(sample.time_ns);
}

}  // namespace

std::optional<ColdStart> FindColdStart(const Timeline& timeline,
                                       const History& history) {
  const std::vector<Stall> stalls = FindStalls(timeline, history);
  std::vector<Stall> cold =
      KeepColdStalls(timeline, history, stalls, /*certain=*/false);
  std::vector<Period> loads = timeline.module_loads;
  loads.insert(loads.end(), cold.begin(), cold.end());
  const std::vector<FirstUse> uses =
      FindFirstUses(timeline, history, std::move(loads));
  if (cold.empty()) {
    if (std::ranges::none_of(uses, &FirstUse::certain)) return std::nullopt;
    cold = KeepColdStalls(timeline, history, stalls, /*certain=*/true);
  }
  ColdStart found = {WithoutSearches(timeline, history, uses)};
  std::vector<Period> periods =
      IdlePieces(found.warm, history.window, {uses.begin(), uses.end()});
  periods.insert(periods.end(), cold.begin(), cold.end());
  if (periods.empty()) return std::nullopt;
  found.evidence =
      DescribeColdTime(timeline, history, cold, uses, UnionOf(periods));

  // A cold step has other costs too, such as Python's imports. So the later
  // steps stand for all, if they work and are shorter.
  const int64_t last_cold_step =
      history.StepAt(std::ranges::max(periods, {}, &Period::start_ns).start_ns);
  const std::vector<Period> later(history.steps.begin() + last_cold_step + 1,
                                  history.steps.end());
  const auto works_later = [&](const Action& action) {
    return action.role == Action::Role::kOperation &&
           action.at_ns >= later[0].start_ns;
  };
  if (!later.empty() && std::ranges::any_of(history.actions, works_later)) {
    const double later_step_ns =
        static_cast<double>(history.window.end_ns - later[0].start_ns) /
        static_cast<double>(later.size());
    const double excess_ns = static_cast<double>(history.window.length_ns()) -
                             later_step_ns * history.step_count();
    if (excess_ns / 1e6 >= found.evidence.ms / 2) {
      found.warm.steps = later;
      return found;
    }
  }
  for (const Period& period : WidenStalls(cold)) periods.push_back(period);
  for (const Period& period : IdlePieces(found.warm, history.window,
                                         EarlyAllocations(found.warm, uses))) {
    periods.push_back(period);
  }
  CutOut(UnionOf(std::move(periods)), history.window.start_ns, found.warm);
  return found;
}

}  // namespace streamlab::diagnosis
