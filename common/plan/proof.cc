#include "common/plan/proof.h"

#include <algorithm>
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

class Prover {
 public:
  Prover(const Program& program, const Plan& plan)
      : program_(program),
        plan_(plan),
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

  // Fills `launch_of_`.
  Schedule ToSchedule() {
    Schedule schedule;
    const std::vector<StreamId> streams = schedule.AddStreams(plan_.streams);
    std::vector<EventId> ends;
    for (const Step& step : plan_.steps) {
      const StreamId stream = streams[step.stream];
      for (const int source : step.waits) schedule.Wait(stream, ends[source]);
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

  // Order is transitive, so in each segment it is enough that every use follows
  // the write before it and precedes the write after it.
  absl::Status CheckConflicts(int block) const {
    std::vector<int64_t> cuts;
    for (const Use& use : uses_[block]) {
      cuts.insert(cuts.end(), {use.access.begin, use.access.end});
    }
    std::ranges::sort(cuts);
    cuts.erase(std::ranges::unique(cuts).begin(), cuts.end());
    for (const bool forward : {true, false}) {
      std::vector<int> nearest_write(cuts.size(), -1);
      const auto count = std::ssize(uses_[block]);
      for (int i = 0; i < count; ++i) {
        const auto& [task, access] = uses_[block][forward ? i : count - 1 - i];
        auto segment =
            std::ranges::lower_bound(cuts, access.begin) - cuts.begin();
        for (; cuts[segment] < access.end; ++segment) {
          const int writer = nearest_write[segment];
          if (writer >= 0) {
            RETURN_IF_ERROR(
                RequireOrder(std::min(writer, task), std::max(writer, task)));
          }
          if (access.writes) nearest_write[segment] = task;
        }
      }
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
