#include "experiments/stream_overlap/studies/diagnosis/wait_grade.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <utility>
#include <vector>

#include "common/schedule/happens_before.h"

namespace streamlab {
namespace {

using diagnosis::Action;
using diagnosis::Dependency;

// Two copies or launches, by their places among those of a schedule.
using WorkPair = std::pair<int, int>;

std::vector<int> WorkOf(const Schedule& schedule) {
  std::vector<int> work;
  for (int index = 0; index < std::ssize(schedule.operations()); ++index) {
    if (schedule.operations()[index].is_work()) work.push_back(index);
  }
  return work;
}

// For each wait, the last work before its record and the first after itself.
std::vector<WorkPair> WaitsOf(const Schedule& schedule) {
  std::vector<WorkPair> pairs;
  std::map<StreamId, int> last;
  std::map<EventId, int> recorded;
  std::map<StreamId, std::vector<int>> pending;
  int place = 0;
  for (const Operation& op : schedule.operations()) {
    if (op.is_work()) {
      for (const int source : std::exchange(pending[op.stream], {})) {
        pairs.emplace_back(source, place);
      }
      last[op.stream] = place++;
    } else if (op.kind == Operation::Kind::kRecord &&
               last.contains(op.stream)) {
      recorded[op.event] = last[op.stream];
    } else if (op.kind == Operation::Kind::kWait &&
               recorded.contains(op.event)) {
      pending[op.stream].push_back(recorded[op.event]);
    }
  }
  return pairs;
}

// The streams of `schedule`, with the history's waits in place of its own.
Schedule WithInferredWaits(const Schedule& schedule,
                           const diagnosis::History& history) {
  Schedule s;
  const Range any = s.Scratch("any", Space::kDevice, 2);
  s.AddStreams(schedule.stream_count());
  const std::vector<int> work = WorkOf(schedule);
  std::map<int32_t, EventId> after;  // By action.
  ForEachAction(history, [&](int32_t index,
                             absl::Span<const Dependency> dependencies) {
    if (history.actions[index].role != Action::Role::kOperation) {
      for (const Dependency& wait : dependencies) {
        s.HostWait(after.at(wait.source));
      }
      return;
    }
    const StreamId stream = schedule.operations()[work[after.size()]].stream;
    for (const Dependency& wait : dependencies) {
      s.Wait(stream, after.at(wait.source));
    }
    s.Copy(stream, any.Slice(0, 1), any.Slice(1, 1));
    after[index] = s.Record(stream);
  });
  return s;
}

// Counts the waits of `claimed`, and those whose order `other` has too.
void CountKept(const Schedule& claimed, const Schedule& other, int& waits,
               int& kept) {
  const std::vector<int> work = WorkOf(other);
  const HappensBefore order(other);
  for (const auto& [source, waiter] : WaitsOf(claimed)) {
    ++waits;
    if (order.Ordered(work[source], work[waiter])) ++kept;
  }
}

}  // namespace

bool AddWaitGrade(const Schedule& schedule, const diagnosis::History& history,
                  WaitGrade& grade) {
  if (std::ranges::count(history.actions, Action::Role::kOperation,
                         &Action::role) != std::ssize(WorkOf(schedule))) {
    return false;
  }
  const Schedule inferred = WithInferredWaits(schedule, history);
  CountKept(schedule, inferred, grade.written, grade.found);
  CountKept(inferred, schedule, grade.inferred, grade.right);
  return true;
}

}  // namespace streamlab
