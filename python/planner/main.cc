// The planner, for python/streamlab/_program/planner.py: reads a program as
// JSON on standard input, and writes its plans as JSON. Both ends are of one
// build, so the form of a request is trusted.

#include <iostream>

#include "absl/status/statusor.h"
#include "common/base/status_macros.h"
#include "common/plan/dependencies.h"
#include "common/plan/planner.h"
#include "nlohmann/json.hpp"

namespace streamlab::plan {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Region, bytes, lifetime)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Access, region, begin, end, writes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Task, name, accesses, opaque, alone_ns,
                                   share, workspace_bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Segments, small_region_bytes, small_bytes,
                                   large_bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Program, regions, tasks, segments)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Limits, streams, bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Step, task, stream, waits, releases)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Plan, steps, streams, predicted_ns, bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Plans, serial, parallel, critical_path_ns,
                                   work_ns)

namespace {

absl::StatusOr<nlohmann::json> Answer(const nlohmann::json& request) {
  const auto program = request.at("program").get<Program>();
  ASSIGN_OR_RETURN(Plans plans, MakePlans(program, request.at("limits")));
  if (request.at("greedy")) {
    ASSIGN_OR_RETURN(const Plan greedy, MakeGreedyPlan(program));
    plans.parallel = {greedy};
  }
  nlohmann::json answer = plans;
  answer["predecessors"] = FindDependencies(program).predecessors;
  return answer;
}

}  // namespace
}  // namespace streamlab::plan

int main() {
  std::ios::sync_with_stdio(false);
  const auto answer = streamlab::plan::Answer(nlohmann::json::parse(std::cin));
  if (!answer.ok()) {
    std::cerr << answer.status().message() << "\n";
    return 1;
  }
  std::cout << *answer;
}
