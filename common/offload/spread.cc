#include "common/offload/spread.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <vector>

#include "common/prefetch/arena.h"

namespace streamlab::offload {
namespace {

// A weight of less than this share of the largest streamed one counts as small.
constexpr int64_t kSmallShare = 64;

// A weight that may be streamed, at its first use.
struct Candidate {
  int weight = 0;
  double time = 0;   // As a share of the call.
  double bytes = 0;  // What streaming it frees.
};

// Returns the candidates that keep the freed bytes nearest to `rate` times the
// time, until `needed` bytes are freed. Returns nothing if that never happens.
std::optional<std::vector<int>> Pick(const std::vector<Candidate>& candidates,
                                     double rate, double needed) {
  std::vector<int> picked;
  double freed = 0;
  for (const Candidate& candidate : candidates) {
    if (freed + candidate.bytes / 2 > rate * candidate.time) continue;
    picked.push_back(candidate.weight);
    freed += candidate.bytes;
    if (freed >= needed) return picked;
  }
  return std::nullopt;
}

// Returns the pick of the least rate that frees enough.
std::optional<std::vector<int>> PickEvenly(
    const std::vector<Candidate>& candidates, double needed) {
  constexpr int kBisections = 16;
  double low = needed / 2;
  double high = needed * 1e9;
  for (int i = 0; i < kBisections; ++i) {
    const double middle = std::sqrt(low * high);
    (Pick(candidates, middle, needed) ? high : low) = middle;
  }
  return Pick(candidates, high, needed);
}

// A use with no measured time still takes its turn.
double LengthOf(const Use& use) {
  return std::max({use.host_ns, use.operator_ns + use.rest_ns, 1.0});
}

}  // namespace

std::optional<Plan> Spread(const Problem& problem, const Spreading& spreading) {
  const int count = static_cast<int>(problem.weights.size());
  const auto may_pack = [&](int weight) {
    const Weight& one = problem.weights[weight];
    return one.packed_bytes > 0 && one.bytes <= spreading.largest_packed;
  };
  Plan plan(count);
  double due = 0;
  for (int weight = 0; weight < count; ++weight) {
    plan[weight].is_packed = may_pack(weight);
  }
  double needed =
      static_cast<double>(ScratchBytes(problem, plan) + spreading.ring_bytes -
                          prefetch::AlignDown(problem.device_bytes));
  std::vector<double> kept_bytes(count);
  for (int weight = 0; weight < count; ++weight) {
    if (may_pack(weight)) due += spreading.packed_share_of_kept;
    plan[weight] = {.is_kept = true, .is_packed = due >= 1};
    if (due >= 1) --due;
    kept_bytes[weight] = static_cast<double>(
        prefetch::AlignUp(StoredBytes(problem, plan, weight)));
    needed += kept_bytes[weight];
  }
  const auto stream = [&](int weight) {
    plan[weight] = {.is_kept = false, .is_packed = may_pack(weight)};
    needed -= kept_bytes[weight];
  };

  std::vector<int> uses(count);
  double length = 0;
  for (const Use& use : problem.uses) {
    for (const int weight : use.weights) ++uses[weight];
    length += LengthOf(use);
  }
  // The weights that are seldom uploaded go first.
  for (const bool is_used : {false, true}) {
    for (int weight = 0; weight < count && needed > 0; ++weight) {
      if (!problem.weights[weight].is_regular &&
          is_used == (uses[weight] > 0)) {
        stream(weight);
      }
    }
  }
  for (int weight = 0; weight < count && needed > 0; ++weight) {
    if (plan[weight].is_kept && uses[weight] == 0) stream(weight);
  }
  if (needed <= 0) return plan;

  std::vector<Candidate> candidates;
  std::vector<bool> is_seen(count);
  double time = 0;
  for (const Use& use : problem.uses) {
    time += LengthOf(use) / length;
    for (const int weight : use.weights) {
      const int64_t bytes = problem.weights[weight].bytes;
      const bool is_costly =
          uses[weight] > 1 || bytes < spreading.largest_streamed / kSmallShare;
      if (!is_seen[weight] && plan[weight].is_kept &&
          bytes <= spreading.largest_streamed &&
          bytes >= spreading.smallest_streamed &&
          !(is_costly && spreading.keeps_costly)) {
        if (bytes <= spreading.streamed_first && needed > 0) {
          stream(weight);
        } else {
          candidates.push_back({weight, time, kept_bytes[weight]});
        }
      }
      is_seen[weight] = true;
    }
  }
  if (needed <= 0) return plan;
  const std::optional<std::vector<int>> picked = PickEvenly(candidates, needed);
  if (!picked) return std::nullopt;
  for (const int weight : *picked) stream(weight);
  return plan;
}

}  // namespace streamlab::offload
