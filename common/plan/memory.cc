#include "common/plan/memory.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

namespace streamlab::plan {
namespace {

struct Uses {
  int first_step = -1;
  VectorClock last_steps = kNothingEnded;  // It has one for each stream.
};

// Returns the uses of the regions that the program allocates.
std::vector<Uses> FindUses(const Program& program,
                           const std::vector<Step>& steps) {
  std::vector<Uses> all(program.regions.size());
  for (int index = 0; index < std::ssize(steps); ++index) {
    for (const Access& access : program.tasks[steps[index].task].accesses) {
      if (program.regions[access.region].lifetime ==
          Region::Lifetime::kExternal) {
        continue;
      }
      Uses& uses = all[access.region];
      if (uses.first_step < 0) uses.first_step = index;
      uses.last_steps[steps[index].stream] = index;
    }
  }
  return all;
}

}  // namespace

Plan PlanMemory(const Program& program, Placement placement) {
  Plan plan = {.steps = std::move(placement.steps),
               .streams = placement.streams};
  std::array<std::vector<int>, kMaxStreams> steps_of;
  for (int index = 0; index < std::ssize(plan.steps); ++index) {
    steps_of[plan.steps[index].stream].push_back(index);
  }

  const std::vector<Uses> all = FindUses(program, plan.steps);
  // This is how much each step's pool grows, in small regions and in large
  // ones.
  std::vector<std::array<int64_t, 2>> growth(plan.steps.size());
  for (int id = 0; id < std::ssize(all); ++id) {
    const Uses& uses = all[id];
    if (uses.first_step < 0) continue;
    const Region& region = program.regions[id];
    const bool is_large = region.bytes > program.segments.small_region_bytes;
    growth[uses.first_step][is_large] += region.bytes;
    if (region.lifetime != Region::Lifetime::kTemporary) continue;
    const std::vector<int>& own = steps_of[plan.steps[uses.first_step].stream];
    const auto release = std::ranges::partition_point(own, [&](int step) {
      return !std::ranges::equal(placement.at_start[step], uses.last_steps,
                                 std::greater_equal());
    });
    if (release == own.end()) continue;
    plan.steps[*release].releases.push_back(id);
    growth[*release][is_large] -= region.bytes;
  }

  for (const std::vector<int>& steps : steps_of) {
    for (const bool large : {false, true}) {
      const int64_t segment =
          large ? program.segments.large_bytes : program.segments.small_bytes;
      int64_t live = 0;
      int64_t peak = 0;
      for (const int step : steps) {
        peak = std::max(peak, live += growth[step][large]);
      }
      plan.bytes += (peak + segment - 1) / segment * segment;
    }
    int64_t workspace = 0;
    for (const int step : steps) {
      workspace = std::max(
          workspace, program.tasks[plan.steps[step].task].workspace_bytes);
    }
    plan.bytes += workspace;
  }
  return plan;
}

}  // namespace streamlab::plan
