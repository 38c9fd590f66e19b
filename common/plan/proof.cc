#include "common/plan/proof.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "common/base/status_macros.h"
#include "common/schedule/happens_before.h"
#include "common/schedule/schedule.h"

namespace streamlab::plan {
namespace {

absl::Status CheckForm(const Program& program, const Plan& plan) {
  std::vector<bool> seen(program.tasks.size());
  const auto within = [](int value, auto limit) {
    return value >= 0 && std::cmp_less(value, limit);
  };
  if (plan.steps.size() != seen.size()) {
    return absl::InternalError("the plan has too few or too many steps");
  }
  for (int index = 0; index < std::ssize(plan.steps); ++index) {
    const Step& step = plan.steps[index];
    if (!within(step.task, seen.size()) || seen[step.task] ||
        !within(step.stream, plan.streams) ||
        !std::ranges::all_of(step.waits,
                             [&](int wait) { return within(wait, index); }) ||
        !std::ranges::all_of(step.releases, [&](int block) {
          return within(block, program.blocks.size());
        })) {
      return absl::InternalError(absl::StrCat("step ", index, " is malformed"));
    }
    seen[step.task] = true;
  }
  return absl::OkStatus();
}

// Each stream's last step to touch any of a range of segments. The segments are
// the leaves of a binary tree, in which node n has the children 2n and 2n + 1.
class LastSteps {
 public:
  LastSteps(int segments, int streams)
      : leaves_(static_cast<int>(
            std::bit_ceil(static_cast<unsigned>(std::max(segments, 1))))),
        streams_(streams),
        touched_all_(size_t{2} * leaves_ * streams, -1),
        touched_any_(touched_all_) {}

  void Add(int begin, int end, int stream, int step) {
    ForNodes(begin, end, [&](int node, bool is_inside) {
      const int index = node * streams_ + stream;
      touched_any_[index] = std::max(touched_any_[index], step);
      if (is_inside) touched_all_[index] = std::max(touched_all_[index], step);
    });
  }

  // By stream, with -1 for none.
  std::vector<int> In(int begin, int end) const {
    std::vector<int> last(streams_, -1);
    ForNodes(begin, end, [&](int node, bool is_inside) {
      const std::vector<int>& steps = is_inside ? touched_any_ : touched_all_;
      for (int stream = 0; stream < streams_; ++stream) {
        last[stream] = std::max(last[stream], steps[node * streams_ + stream]);
      }
    });
    return last;
  }

 private:
  // Visits the nodes that make up the range, and the ones above its two ends.
  template <typename Visitor>
  void ForNodes(int begin, int end, const Visitor& visit) const {
    for (int low = begin + leaves_, high = end + leaves_; low < high;
         low /= 2, high /= 2) {
      if (low % 2 == 1) visit(low++, true);
      if (high % 2 == 1) visit(--high, true);
    }
    for (const int leaf : {begin + leaves_, end - 1 + leaves_}) {
      for (int node = leaf / 2; node > 0; node /= 2) visit(node, false);
    }
  }

  int leaves_;
  int streams_;
  // By node and stream, the last step to touch all, or any, of its segments.
  std::vector<int> touched_all_;
  std::vector<int> touched_any_;
};

class Prover {
 public:
  Prover(const Program& program, const Plan& plan)
      : program_(program),
        plan_(plan),
        step_of_(program.tasks.size()),
        launch_of_(program.tasks.size()),
        schedule_(ToSchedule()),
        order_(schedule_),
        uses_(program.blocks.size()) {
    for (int task = 0; task < std::ssize(program.tasks); ++task) {
      for (const Access& access : program.tasks[task].accesses) {
        uses_[access.block].push_back({task, access});
      }
    }
  }

  absl::Status Run() const {
    for (int block = 0; block < std::ssize(uses_); ++block) {
      RETURN_IF_ERROR(CheckConflicts(block));
      RETURN_IF_ERROR(CheckAllocation(block));
    }
    RETURN_IF_ERROR(CheckOpaqueTasks());
    return CheckReleases();
  }

 private:
  struct Use {
    int task;
    Access access;
  };

  // Fills `step_of_` and `launch_of_`.
  Schedule ToSchedule() {
    Schedule schedule;
    const std::vector<StreamId> streams = schedule.AddStreams(plan_.streams);
    std::vector<EventId> ends;
    for (const Step& step : plan_.steps) {
      const StreamId stream = streams[step.stream];
      for (const int source : step.waits) schedule.Wait(stream, ends[source]);
      step_of_[step.task] = static_cast<int>(ends.size());
      launch_of_[step.task] = static_cast<int>(schedule.operations().size());
      schedule.Launch(stream, {});
      ends.push_back(schedule.Record(stream));
    }
    return schedule;
  }

  StreamId StreamOf(int task) const {
    return schedule_.operations()[launch_of_[task]].stream;
  }

  bool EndsBefore(int first, int second) const {
    return launch_of_[first] < launch_of_[second] &&
           order_.Ordered(launch_of_[first], launch_of_[second]);
  }

  std::string Name(int task) const {
    return absl::StrCat("operation ", task, " (", program_.tasks[task].name,
                        ")");
  }

  absl::Status RequireOrder(int first, int second) const {
    if (first == second || EndsBefore(first, second)) return absl::OkStatus();
    return absl::InternalError(absl::StrCat(
        "race: nothing orders ", Name(first), " before ", Name(second)));
  }

  // A stream runs in order, so it is enough that each use follows the last of
  // each stream's uses that conflict with it and come earlier in the program.
  absl::Status CheckConflicts(int block) const {
    std::vector<int64_t> cuts;
    for (const Use& use : uses_[block]) {
      cuts.insert(cuts.end(), {use.access.begin, use.access.end});
    }
    std::ranges::sort(cuts);
    cuts.erase(std::ranges::unique(cuts).begin(), cuts.end());
    const auto place = [&](int64_t offset) {
      return static_cast<int>(std::ranges::lower_bound(cuts, offset) -
                              cuts.begin());
    };
    LastSteps writes(static_cast<int>(cuts.size()) - 1, plan_.streams);
    LastSteps all = writes;
    for (const auto& [task, access] : uses_[block]) {
      const int begin = place(access.begin);
      const int end = place(access.end);
      for (const int step : (access.writes ? all : writes).In(begin, end)) {
        if (step < 0) continue;
        RETURN_IF_ERROR(RequireOrder(plan_.steps[step].task, task));
      }
      const int step = step_of_[task];
      all.Add(begin, end, plan_.steps[step].stream, step);
      if (access.writes) writes.Add(begin, end, plan_.steps[step].stream, step);
    }
    return absl::OkStatus();
  }

  absl::Status CheckAllocation(int block) const {
    if (program_.blocks[block].lifetime == Block::Lifetime::kExternal) {
      return absl::OkStatus();
    }
    for (const Use& use : uses_[block]) {
      RETURN_IF_ERROR(RequireOrder(uses_[block].front().task, use.task));
    }
    return absl::OkStatus();
  }

  absl::Status CheckOpaqueTasks() const {
    const auto count = std::ssize(program_.tasks);
    for (int task = 0; task < count; ++task) {
      if (!program_.tasks[task].opaque) continue;
      for (const int direction : {-1, 1}) {
        for (int other = task + direction; other >= 0 && other < count;
             other += direction) {
          RETURN_IF_ERROR(
              RequireOrder(std::min(task, other), std::max(task, other)));
          if (program_.tasks[other].opaque) break;
        }
      }
    }
    return absl::OkStatus();
  }

  // A released block may be written by that very step.
  absl::Status CheckReleases() const {
    std::vector<bool> released(uses_.size());
    for (const Step& step : plan_.steps) {
      for (const int block : step.releases) {
        const std::vector<Use>& uses = uses_[block];
        if (program_.blocks[block].lifetime != Block::Lifetime::kTemporary ||
            released[block] || uses.empty() ||
            StreamOf(uses.front().task) != StreamOf(step.task)) {
          return absl::InternalError(absl::StrCat(
              "block ", block, " isn't for ", Name(step.task), " to release"));
        }
        released[block] = true;
        for (const Use& use : uses) {
          if (EndsBefore(use.task, step.task)) continue;
          return absl::InternalError(
              absl::StrCat(Name(step.task), " may reuse block ", block,
                           " while ", Name(use.task), " needs it"));
        }
      }
    }
    return absl::OkStatus();
  }

  const Program& program_;
  const Plan& plan_;
  std::vector<int> step_of_;    // By task.
  std::vector<int> launch_of_;  // By task, its operation in `schedule_`.
  const Schedule schedule_;
  const HappensBefore order_;
  std::vector<std::vector<Use>> uses_;  // By block, in program order.
};

}  // namespace

absl::Status Prove(const Program& program, const Plan& plan) {
  RETURN_IF_ERROR(CheckForm(program, plan));
  return Prover(program, plan).Run();
}

}  // namespace streamlab::plan
