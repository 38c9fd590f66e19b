#include "common/offload/problem.h"

#include <algorithm>
#include <cstdint>
#include <optional>

#include "absl/functional/function_ref.h"
#include "common/prefetch/arena.h"
#include "common/prefetch/planner.h"

namespace streamlab::offload {
namespace {

// Returns the most that is needed at once, where each weight needs `bytes_of`.
int64_t MostAtOnce(const Problem& problem,
                   absl::FunctionRef<int64_t(int)> bytes_of) {
  int64_t most = 0;
  for (int weight = 0; weight < std::ssize(problem.weights); ++weight) {
    most = std::max(most, prefetch::AlignUp(bytes_of(weight)));
  }
  for (const Use& use : problem.uses) {
    int64_t sum = 0;
    for (const int weight : use.weights) {
      sum += prefetch::AlignUp(bytes_of(weight));
    }
    most = std::max(most, sum);
  }
  return most;
}

}  // namespace

int64_t StoredBytes(const Problem& problem, const Plan& plan, int weight) {
  return plan[weight].is_packed ? problem.weights[weight].packed_bytes
                                : problem.weights[weight].bytes;
}

int64_t ScratchBytes(const Problem& problem, const Plan& plan) {
  return MostAtOnce(problem, [&](int weight) {
    return plan[weight].is_packed ? problem.weights[weight].bytes : 0;
  });
}

std::optional<Layout> LayOut(const Problem& problem, const Plan& plan) {
  Layout layout;
  for (int weight = 0; weight < std::ssize(plan); ++weight) {
    if (!plan[weight].is_kept) continue;
    layout.kept_bytes += prefetch::AlignUp(StoredBytes(problem, plan, weight));
  }
  layout.scratch_bytes = ScratchBytes(problem, plan);
  const int64_t prefetchers =
      prefetch::AlignDown(problem.device_bytes) - layout.scratch_bytes;
  layout.ring_bytes = prefetchers - layout.kept_bytes;
  const int64_t least_ring = MostAtOnce(problem, [&](int weight) {
    return plan[weight].is_kept ? 0 : StoredBytes(problem, plan, weight);
  });
  if (layout.ring_bytes < least_ring || prefetchers < prefetch::kMinBudget) {
    return std::nullopt;
  }
  return layout;
}

int64_t LeastBudget(const Problem& problem) {
  return std::max(prefetch::kMinBudget, MostAtOnce(problem, [&](int weight) {
                    return problem.weights[weight].bytes;
                  }));
}

}  // namespace streamlab::offload
