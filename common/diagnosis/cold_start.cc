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
#include "common/timeline/periods.h"

namespace streamlab::diagnosis {
namespace {

// A warm launch takes microseconds, and the profiler's first one a millisecond
// or two. Allocating or freeing a large buffer can take tens of milliseconds.
constexpr int64_t kShortStallNs = 1'000'000;
constexpr int64_t kLongStallNs = 10'000'000;
constexpr int64_t kVeryLongStallNs = 100'000'000;

// Two stalls are alike if one is at most this many times the other.
constexpr int64_t kAlikeFactor = 4;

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
                                                     const Replay& replay) {
  std::vector<int64_t> issued_ns(timeline.operations.size(), INT64_MAX);
  for (const Action& action : replay.actions) {
    if (action.role == Action::Role::kOperation) {
      issued_ns[action.operation] = action.at_ns;
    }
  }
  std::vector<std::pair<Period, int64_t>> gaps;
  int64_t busy_until_ns = replay.window.start_ns;
  for (size_t index = 0;
       const DeviceOperation& operation : timeline.operations) {
    if (operation.start_ns > replay.window.end_ns) break;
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
std::vector<Stall> FindStalls(const Timeline& timeline, const Replay& replay) {
  const auto gaps = FindIdleGaps(timeline, replay);
  PeriodSet loads;
  for (const Period& load : timeline.module_loads) loads.Add(load);
  std::vector<NameId> kernels(timeline.calls.size());
  for (const Action& action : replay.actions) {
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
        replay.ThreadOf(call.thread) == kNoIndex || !CanBeCold(call, name)) {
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
    if (--gap != gaps.begin() && overlap_ns(gap - 1) > overlap_ns(gap)) --gap;
    const auto [idle, issued_ns] = *gap;
    const int64_t step = std::max<int64_t>(
        0, std::ranges::upper_bound(replay.steps, call.start_ns, {},
                                    &Period::start_ns) -
               replay.steps.begin() - 1);
    const Period in_step = Intersection(idle, replay.steps[step]);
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

// Empty unless some of them could be nothing else.
std::vector<Stall> KeepColdStalls(const Timeline& timeline,
                                  const Replay& replay,
                                  const std::vector<Stall>& stalls) {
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

  const bool several_steps = replay.steps.size() > 1;
  std::vector<Stall> cold;
  bool certain = false;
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

PeriodSet FindColdTime(const std::vector<Stall>& cold) {
  PeriodSet time;
  for (auto first = cold.begin(), last = first; first != cold.end();
       first = last) {
    int64_t stalled_ns = 0;
    for (; last != cold.end() && last->gap == first->gap; ++last) {
      stalled_ns += last->length_ns();
    }
    if (first->gap.length_ns() / kGapFactor <= stalled_ns) time.Add(first->gap);
    for (; first != last; ++first) time.Add(*first);
  }
  return time;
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
                                       const Replay& replay) {
  const std::vector<Stall> cold =
      KeepColdStalls(timeline, replay, FindStalls(timeline, replay));
  if (cold.empty()) return std::nullopt;
  ColdStart found = {timeline, {.count = static_cast<double>(cold.size())}};
  for (const Stall& stall : cold) {
    found.evidence.ms += static_cast<double>(stall.length_ns()) / 1e6;
  }
  const HostCall& longest =
      timeline.calls[std::ranges::max(cold, {}, &Period::length_ns).call];
  found.evidence.example = longest.name;
  Locate(timeline, replay, replay.ThreadOf(longest.thread), longest.start_ns,
         found.evidence);

  // A cold step has other costs too, such as cuDNN's search and Python's
  // imports. So the later steps stand for all, if they work and are shorter.
  const std::vector<Period> later(replay.steps.begin() + cold.back().step + 1,
                                  replay.steps.end());
  const auto works_later = [&](const Action& action) {
    return action.role == Action::Role::kOperation &&
           action.at_ns >= later[0].start_ns;
  };
  if (!later.empty() && std::ranges::any_of(replay.actions, works_later)) {
    const double later_step_ns =
        static_cast<double>(replay.window.end_ns - later[0].start_ns) /
        static_cast<double>(later.size());
    const double excess_ns = static_cast<double>(replay.window.length_ns()) -
                             later_step_ns * replay.step_count();
    if (excess_ns / 1e6 >= found.evidence.ms / 2) {
      found.warm.steps = later;
      return found;
    }
  }
  CutOut(FindColdTime(cold), replay.window.start_ns, found.warm);
  return found;
}

}  // namespace streamlab::diagnosis
