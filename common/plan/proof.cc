#include "common/plan/proof.h"

#include <algorithm>
#include <iterator>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "common/base/status_macros.h"
#include "common/schedule/check/step.h"
#include "common/schedule/check/step_checker.h"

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
        !std::ranges::all_of(step.releases, [&](int region) {
          return within(region, program.regions.size());
        })) {
      return absl::InternalError(absl::StrCat("step ", index, " is malformed"));
    }
    seen[step.task] = true;
  }
  return absl::OkStatus();
}

// A Prover lowers a plan to the checker's steps, and words the first fault. A
// step's id and rank are the number of its task, and its buffer is a region.
class Prover {
 public:
  Prover(const Program& program, const Plan& plan)
      : program_(program),
        plan_(plan),
        everything_(static_cast<int>(program.regions.size())),
        lives_(program.regions.size()) {
    for (int task = 0; task < std::ssize(program.tasks); ++task) {
      for (const Access& access : program.tasks[task].accesses) {
        Life& life = lives_[access.region];
        if (life.allocator < 0 && !IsExternal(access.region)) {
          life.allocator = task;
        }
      }
    }
  }

  absl::Status Run() {
    for (int region = 0; region <= everything_; ++region) {
      if (region == everything_ || IsExternal(region)) {
        RETURN_IF_ERROR(Add({.kind = Kind::kAllocate, .buffer = region}));
      }
    }
    // Each of the plan's steps records the event of its own number.
    for (int event = 0; const Step& step : plan_.steps) {
      for (const int source : step.waits) {
        RETURN_IF_ERROR(
            Add({.kind = Kind::kWait, .stream = step.stream, .event = source}));
      }
      for (const int region : step.releases) {
        RETURN_IF_ERROR(Release(step, region));
      }
      RETURN_IF_ERROR(Launch(step));
      RETURN_IF_ERROR(Add(
          {.kind = Kind::kRecord, .stream = step.stream, .event = event++}));
    }
    return absl::OkStatus();
  }

 private:
  using Kind = check::Step::Kind;
  using Mode = check::Access::Mode;

  // A Life has the tasks that allocate and release a region, and the stream
  // whose pool it comes from. Each is -1 until it is known.
  struct Life {
    int allocator = -1;
    int stream = -1;
    int releaser = -1;
  };

  bool IsExternal(int region) const {
    return program_.regions[region].lifetime == Region::Lifetime::kExternal;
  }

  absl::Status Release(const Step& step, int region) {
    Life& life = lives_[region];
    if (program_.regions[region].lifetime != Region::Lifetime::kTemporary ||
        life.releaser >= 0 || life.stream != step.stream) {
      return absl::InternalError(absl::StrCat("region ", region, " isn't for ",
                                              Name(step.task), " to release"));
    }
    life.releaser = step.task;
    return Add({.kind = Kind::kFree,
                .id = step.task,
                .stream = step.stream,
                .buffer = region});
  }

  absl::Status Launch(const Step& step) {
    const Task& task = program_.tasks[step.task];
    check::Step work = {
        .id = step.task, .stream = step.stream, .rank = step.task};
    work.accesses.reserve(task.accesses.size() + 1);
    work.accesses.push_back(
        {{everything_, 0, 1}, task.opaque ? Mode::kWrite : Mode::kRead});
    for (const Access& access : task.accesses) {
      Life& life = lives_[access.region];
      if (life.allocator != step.task) {
        work.accesses.push_back(
            {{access.region, access.begin, access.end - access.begin},
             access.writes ? Mode::kWrite : Mode::kRead});
      } else if (life.stream < 0) {
        life.stream = step.stream;
        RETURN_IF_ERROR(Add({.kind = Kind::kAllocate,
                             .id = step.task,
                             .stream = step.stream,
                             .buffer = access.region}));
        // Other streams can wait only for the end of the task that allocates,
        // so it counts as writing the whole region.
        work.accesses.push_back(
            {{access.region, 0, program_.regions[access.region].bytes},
             Mode::kWrite});
      }
    }
    return Add(work);
  }

  absl::Status Add(const check::Step& step) {
    const std::vector<check::Fault> faults = checker_.Add(step);
    if (faults.empty()) return absl::OkStatus();
    const check::Fault& fault = faults.front();
    if (fault.kind == check::Fault::Kind::kFreedEarly) {
      return Reuse(fault.buffer, fault.other);
    }
    if (fault.kind != check::Fault::Kind::kUnallocated) {
      return Race(fault.other, step.id);
    }
    const Life& life = lives_[fault.buffer];
    return life.releaser >= 0 ? Reuse(fault.buffer, step.id)
                              : Race(life.allocator, step.id);
  }

  absl::Status Race(int task, int other) const {
    return absl::InternalError(
        absl::StrCat("race: nothing orders ", Name(std::min(task, other)),
                     " before ", Name(std::max(task, other))));
  }

  absl::Status Reuse(int region, int user) const {
    return absl::InternalError(
        absl::StrCat(Name(lives_[region].releaser), " may reuse region ",
                     region, " while ", Name(user), " needs it"));
  }

  std::string Name(int task) const {
    return absl::StrCat("operation ", task, " (", program_.tasks[task].name,
                        ")");
  }

  const Program& program_;
  const Plan& plan_;
  // This extra buffer stands for all memory. An opaque task writes it and any
  // other reads it, so an opaque task conflicts with every task.
  const int everything_;
  std::vector<Life> lives_;  // They are indexed by region.
  check::StepChecker checker_;
};

}  // namespace

absl::Status Prove(const Program& program, const Plan& plan) {
  RETURN_IF_ERROR(CheckForm(program, plan));
  absl::Status status = Prover(program, plan).Run();
  if (status.ok()) return absl::OkStatus();
  // A missing wait can also make a release too early, so a race is named first.
  Plan unreleased = plan;
  for (Step& step : unreleased.steps) step.releases.clear();
  RETURN_IF_ERROR(Prover(program, unreleased).Run());
  return status;
}

}  // namespace streamlab::plan
