#include <algorithm>
#include <cstdint>
#include <vector>

#include "common/diagnosis/history/costs.h"
#include "common/diagnosis/history/stages.h"

namespace streamlab::diagnosis {
namespace {

// The start of the first of `records` at or after `time_ns`.
template <typename Record>
int64_t NextStartNs(const std::vector<Record>& records, int64_t time_ns) {
  const auto next =
      std::ranges::lower_bound(records, time_ns, {}, &Period::start_ns);
  return next == records.end() ? INT64_MAX : next->start_ns;
}

// From the wait that closes a step to the end of its mark, the profiler is at
// work. It takes about as long to begin the next mark.
void ChargeMarks(const Timeline& timeline, History& history) {
  const auto silent_ns = [&](int64_t from_ns) {
    return static_cast<double>(std::min({NextStartNs(timeline.calls, from_ns),
                                         NextStartNs(timeline.ranges, from_ns),
                                         history.window.end_ns}) -
                               from_ns);
  };
  std::vector<double> marks_ns(history.threads.size());
  for (Action& action : history.actions) {
    double& mark_ns = marks_ns[action.thread];
    action.profiler_ns =
        std::min(action.launch_ns, static_cast<float>(mark_ns));
    mark_ns = 0;
    if (action.role != Action::Role::kClosingSync) continue;
    const int64_t returned_ns = timeline.calls[action.call].end_ns;
    const auto closing_ns = static_cast<double>(
        history.steps[history.StepAt(action.at_ns)].end_ns - returned_ns);
    mark_ns = std::max(0.0, std::min(2 * closing_ns, silent_ns(returned_ns)));
  }
}

// The profiler's time for the records of each step.
std::vector<double> RecordCostsNs(const Timeline& timeline,
                                  const History& history) {
  std::vector<double> costs_ns(history.steps.size());
  const auto charge = [&](const auto& record, double cost_ns) {
    const int32_t thread = history.ThreadOf(record.thread);
    if (thread != kNoIndex && record.start_ns >= history.window.start_ns &&
        record.start_ns < history.steps.back().end_ns &&
        history.threads[thread].work.Within(
            {record.start_ns, record.start_ns + 1}) == 0) {
      costs_ns[history.StepAt(record.start_ns)] += cost_ns;
    }
  };
  const double call_ns = timeline.compiled ? 0 : kCallRecordNs;
  const double launch_ns =
      timeline.compiled ? kOwnLaunchRecordNs : kLaunchRecordNs;
  for (const HostCall& call : timeline.calls) {
    // The profiler prepares each node of a graph within its launch.
    charge(call, call.kind == HostCall::Kind::kGraphLaunch
                     ? static_cast<double>(call.length_ns())
                     : call_ns);
    if (std::ranges::binary_search(timeline.waits, call.correlation, {},
                                   &WaitRecord::correlation)) {
      charge(call, call_ns);
    }
  }
  for (const Action& action : history.actions) {
    if (action.role == Action::Role::kOperation && action.call != kNoIndex &&
        CallKind(timeline, action) != HostCall::Kind::kGraphLaunch) {
      charge(timeline.calls[action.call], launch_ns - call_ns);
    }
  }
  for (const HostRange& range : timeline.ranges) {
    charge(range, range.kind == HostRange::Kind::kPythonFunction
                      ? kPythonRecordNs
                      : kOperatorRecordNs);
  }
  return costs_ns;
}

}  // namespace

// A profiler does its work between and within records, where no trace shows it.
// So the cost of the records is taken evenly from all the time spent issuing.
void AllowForProfiler(const Timeline& timeline, History& history) {
  if (history.marked && !timeline.compiled) ChargeMarks(timeline, history);
  std::vector<double> costs_ns = RecordCostsNs(timeline, history);
  std::vector<double> issue_ns(costs_ns.size());
  for (const Action& action : history.actions) {
    issue_ns[history.StepAt(action.at_ns)] +=
        action.launch_ns - action.profiler_ns;
  }
  const bool repeats = costs_ns.size() > 1 && costs_ns[0] <= 1.1 * costs_ns[1];
  for (size_t step = 0; step < costs_ns.size(); ++step) {
    costs_ns[step] = std::min(costs_ns[step],
                              issue_ns[step] * (1 - 1 / kMostProfilerSlowdown));
  }
  // The profiler also starts up in the first step.
  if (repeats) {
    costs_ns[0] =
        std::max(costs_ns[0], issue_ns[0] - (issue_ns[1] - costs_ns[1]));
  }
  for (Action& action : history.actions) {
    const size_t step = history.StepAt(action.at_ns);
    if (issue_ns[step] > 0) {
      action.profiler_ns += (action.launch_ns - action.profiler_ns) *
                            static_cast<float>(costs_ns[step] / issue_ns[step]);
    }
  }
}

}  // namespace streamlab::diagnosis
