#include "common/plan/planner.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <map>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "common/base/status_macros.h"
#include "common/plan/dependencies.h"
#include "common/plan/greedy.h"
#include "common/plan/list_scheduler.h"
#include "common/plan/memory.h"
#include "common/plan/proof.h"
#include "common/timeline/graph_costs.h"
#include "common/timeline/simulator.h"

namespace streamlab::plan {
namespace {

double PredictNs(const Program& program, const Plan& plan) {
  SimulatedProgram simulated;
  for (const Step& step : plan.steps) {
    const Task& task = program.tasks[step.task];
    for (const int source : step.waits) {
      simulated.waits.push_back(
          {static_cast<int32_t>(simulated.tasks.size()), source});
    }
    simulated.tasks.push_back(
        {.kind = task.kind,
         .stream = step.stream,
         .gap_ns = step.waits.empty() ? kGraphGapNs : kGraphEdgeNs,
         .alone_ns = static_cast<float>(task.alone_ns),
         .share = static_cast<float>(task.share),
         .high_priority = step.stream == plan.high_priority_stream});
  }
  return Simulate(simulated).end_ns +
         std::max(0, plan.streams - 1) * double{kGraphBranchNs};
}

// Gives high priority to the stream with most of the critical path, if that is
// predicted to save a hundredth.
void TryPriority(const Program& program, const Dependencies& order,
                 Plan& plan) {
  std::vector<int> stream_of(program.tasks.size());
  for (const Step& step : plan.steps) stream_of[step.task] = step.stream;
  std::array<double, kMaxStreams> path_ns = {};
  const auto remaining = [&](int task) { return order.remaining_ns[task]; };
  for (int task =
           static_cast<int>(std::ranges::max_element(order.remaining_ns) -
                            order.remaining_ns.begin());
       ; task = std::ranges::max(order.successors[task], {}, remaining)) {
    if (!order.IsJoin(task)) {
      path_ns[stream_of[task]] += program.tasks[task].alone_ns;
    }
    if (order.successors[task].empty()) break;
  }
  plan.high_priority_stream =
      static_cast<int>(std::ranges::max_element(path_ns) - path_ns.begin());
  const double predicted_ns = PredictNs(program, plan);
  if (predicted_ns < 0.99 * plan.predicted_ns) {
    plan.predicted_ns = predicted_ns;
  } else {
    plan.high_priority_stream = -1;
  }
}

double WorkNs(const Program& program) {
  std::map<SimulatedTask::Kind, double> work_ns;
  double most_ns = 0;
  for (const Task& task : program.tasks) {
    const bool shares = task.kind == SimulatedTask::Kind::kKernel;
    work_ns[task.kind] += task.alone_ns * (shares ? task.share : 1);
    most_ns = std::max(most_ns, work_ns[task.kind]);
  }
  return most_ns;
}

std::vector<Policy> PoliciesFor(int streams, bool has_workspaces) {
  std::vector<Policy> policies;
  for (const int workspace_streams : {streams, 3, 1}) {
    if (!policies.empty() &&
        (!has_workspaces || workspace_streams >= streams)) {
      continue;
    }
    for (const int window : {std::numeric_limits<int>::max(), 128, 24}) {
      policies.push_back({streams, workspace_streams, window, true});
    }
    policies.push_back({streams, workspace_streams, 128, false});
  }
  return policies;
}

// Sorts by speed, and drops each plan that has no advantage over a faster one.
// The fastest for each number of streams stays, since the simulator is least
// sure of how kernels share the card.
void DropDominated(std::vector<Plan>& plans) {
  std::ranges::stable_sort(plans, {}, [](const Plan& plan) {
    return std::tuple(plan.predicted_ns, plan.streams, plan.bytes);
  });
  std::vector<Plan> kept;
  for (Plan& plan : plans) {
    if (std::ranges::count(kept, plan.streams, &Plan::streams) == 0 ||
        std::ranges::all_of(kept, [&](const Plan& faster) {
          return plan.streams < faster.streams || plan.bytes < faster.bytes;
        })) {
      kept.push_back(std::move(plan));
    }
  }
  plans = std::move(kept);
}

// So that the plans of one program need workspaces on the same streams.
void NumberWorkspaceStreamsFirst(const Program& program, Plan& plan) {
  std::array<bool, kMaxStreams> has_workspace = {};
  for (const Step& step : plan.steps) {
    has_workspace[step.stream] |= program.tasks[step.task].workspace_bytes > 0;
  }
  std::array<int, kMaxStreams> numbers = {};
  int next = 0;
  for (const bool wanted : {true, false}) {
    for (int stream = 0; stream < plan.streams; ++stream) {
      if (has_workspace[stream] == wanted) numbers[stream] = next++;
    }
  }
  for (Step& step : plan.steps) step.stream = numbers[step.stream];
}

}  // namespace

absl::StatusOr<Plans> MakePlans(const Program& program, const Limits& limits) {
  RETURN_IF_ERROR(Validate(program));
  if (limits.streams < 1 || limits.streams > kMaxStreams) {
    return absl::InvalidArgumentError(
        absl::StrCat("a plan has from 1 to ", kMaxStreams, " streams, not ",
                     limits.streams));
  }
  const Dependencies order = FindDependencies(program);
  const auto make = [&](const Policy& policy) {
    Plan plan = PlanMemory(program, ListSchedule(program, order, policy));
    NumberWorkspaceStreamsFirst(program, plan);
    plan.predicted_ns = PredictNs(program, plan);
    return plan;
  };
  Plans plans = {.serial = make({.window = 1}), .work_ns = WorkNs(program)};
  for (const double path_ns : order.remaining_ns) {
    plans.critical_path_ns = std::max(plans.critical_path_ns, path_ns);
  }

  const bool has_workspaces = std::ranges::any_of(
      program.tasks, [](const Task& task) { return task.workspace_bytes > 0; });
  // 2, 3, 4, 6, 9, 13 and the limit, until no policy uses all that it may.
  for (int streams = 1, used = 1;
       streams < limits.streams && used == streams;) {
    streams = std::min(limits.streams, streams + std::max(1, streams / 2));
    for (const Policy& policy : PoliciesFor(streams, has_workspaces)) {
      Plan plan = make(policy);
      used = std::max(used, plan.streams);
      if (plan.bytes <= limits.bytes && plan.streams > 1 &&
          plan.predicted_ns < plans.serial.predicted_ns) {
        plans.parallel.push_back(std::move(plan));
      }
    }
    DropDominated(plans.parallel);
  }

  for (Plan& plan : plans.parallel) TryPriority(program, order, plan);
  DropDominated(plans.parallel);

  RETURN_IF_ERROR(Prove(program, plans.serial));
  for (const Plan& plan : plans.parallel) RETURN_IF_ERROR(Prove(program, plan));
  return plans;
}

absl::StatusOr<Plan> MakeGreedyPlan(const Program& program) {
  RETURN_IF_ERROR(Validate(program));
  Plan plan =
      PlanMemory(program, PlaceGreedily(program, FindDependencies(program)));
  plan.predicted_ns = PredictNs(program, plan);
  RETURN_IF_ERROR(Prove(program, plan));
  return plan;
}

}  // namespace streamlab::plan
