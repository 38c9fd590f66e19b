#include "common/offload/planner.h"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <random>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "common/base/status_macros.h"
#include "common/offload/program.h"
#include "common/offload/proof.h"
#include "common/offload/spread.h"
#include "common/prefetch/arena.h"

namespace streamlab::offload {
namespace {

// A plan replaces the best one only if it is faster by this share. Simpler
// plans and larger rings are tried first, so they win a tie.
constexpr double kLeastGain = 1e-3;

// Measured times can't tell a busy card from one that waits for a busy host. So
// a plan is charged this share of its uploads' host time, even where the
// simulation hides that time.
constexpr double kChargedShare = 0.1;

// Returns a few sizes of the weights, the largest first, at which a limit on
// the size leaves out ever more bytes.
std::vector<int64_t> SizeLimits(const Problem& problem) {
  std::vector<int64_t> sizes;
  double total = 0;
  for (const Weight& weight : problem.weights) {
    sizes.push_back(weight.bytes);
    total += static_cast<double>(weight.bytes);
  }
  std::ranges::sort(sizes, std::greater());
  std::vector<int64_t> limits;
  double left_out = 0;
  for (const int64_t size : sizes) {
    if (limits.empty() || (size <= limits.back() * 2 / 3 &&
                           std::ssize(limits) < 5 && left_out < 0.9 * total)) {
      limits.push_back(size);
    }
    left_out += static_cast<double>(size);
  }
  return limits;
}

// A Search holds the best plan so far.
class Search {
 public:
  explicit Search(const Problem& problem) : problem_(problem) {
    is_used_.resize(problem.weights.size());
    for (const Use& use : problem.uses) {
      for (const int weight : use.weights) is_used_[weight] = true;
    }
    best_.prediction.call_ns = std::numeric_limits<double>::infinity();
  }

  void TrySpreadings() {
    const std::vector<int64_t> limits = SizeLimits(problem_);
    TryRings({}, limits);
    if (std::ranges::any_of(problem_.weights, &Weight::packed_bytes)) {
      for (const double share : {0.0, 1.0, 0.5}) {
        for (const int64_t limit : limits) {
          TryRings({.largest_packed = limit, .packed_share_of_kept = share},
                   limits);
        }
      }
    }
    // This plan fits if any does.
    Try(Plan(problem_.weights.size()));
  }

  void TrySmallChanges() {
    // The work of a simulation grows with the uses.
    constexpr int64_t kMostSimulatedUses = 150'000;
    constexpr int64_t kMostTries = 3000;
    const int64_t tries = std::min(
        kMostTries, kMostSimulatedUses / (1 + std::ssize(problem_.uses)));
    std::mt19937 random(0);  // NOLINT(cert-msc51-cpp): plans must repeat.
    for (int64_t i = 0; i < tries; ++i) {
      Plan plan = best_.plan;
      for (auto changes = 1 + random() % 5; changes > 0; --changes) {
        const size_t weight = random() % plan.size();
        const bool may_pack = problem_.weights[weight].packed_bytes > 0;
        const auto which = may_pack ? 1 + random() % 3 : 1;
        plan[weight].is_kept ^= (which & 1) != 0;
        plan[weight].is_packed ^= (which & 2) != 0;
      }
      Try(std::move(plan));
    }
  }

  const Solution& best() const { return best_; }

 private:
  void TryRings(Spreading spreading, const std::vector<int64_t>& limits) {
    for (const bool keeps_costly : {true, false}) {
      spreading.keeps_costly = keeps_costly;
      for (size_t i = 0; i < limits.size(); ++i) {
        spreading.largest_streamed = limits[i];
        spreading.streamed_first = 0;
        const int64_t slot = prefetch::AlignUp(limits[i]);
        // Each pass lets smaller weights be streamed, and the last lets all be.
        for (size_t end = i + 1; end <= limits.size(); ++end) {
          spreading.smallest_streamed =
              end < limits.size() ? limits[end] + 1 : 0;
          for (const double slots :
               {0.0, 32.0, 16.0, 8.0, 6.0, 4.0, 3.0, 2.5, 2.0, 1.5, 1.0}) {
            spreading.ring_bytes =
                static_cast<int64_t>(slots * static_cast<double>(slot));
            TrySpreading(spreading);
          }
        }
        if (i + 1 == limits.size()) continue;
        spreading.streamed_first = limits[i + 1];
        for (const int small_slots : {2, 1}) {
          spreading.ring_bytes =
              slot + small_slots * prefetch::AlignUp(limits[i + 1]);
          TrySpreading(spreading);
        }
      }
    }
  }

  void TrySpreading(const Spreading& spreading) {
    std::optional<Plan> plan = Spread(problem_, spreading);
    if (plan && std::ranges::find(tried_, *plan) == tried_.end()) {
      Try(tried_.emplace_back(*std::move(plan)));
    }
  }

  void Try(Plan plan) {
    const std::optional<Layout> layout = LayOut(problem_, plan);
    const double to_beat = Cost(best_.prediction) * (1 - kLeastGain);
    if (!layout || LeastNs(plan, *layout) >= to_beat) return;
    const Prediction prediction = Predict(problem_, plan, layout->ring_bytes);
    if (Cost(prediction) < to_beat) {
      best_ = {std::move(plan), *layout, prediction};
    }
  }

  double Cost(const Prediction& prediction) const {
    return prediction.call_ns + kChargedShare * problem_.upload_host_ns *
                                    static_cast<double>(prediction.uploads);
  }

  // Returns a time that the plan can't beat, which saves most simulations.
  double LeastNs(const Plan& plan, const Layout& layout) const {
    int64_t streamed = 0;
    for (int weight = 0; weight < std::ssize(plan); ++weight) {
      if (plan[weight].is_kept || !is_used_[weight]) continue;
      streamed += StoredBytes(problem_, plan, weight);
    }
    double computing_ns = 0;
    for (const Use& use : problem_.uses) {
      computing_ns += use.operator_ns + use.rest_ns;
      for (const int weight : use.weights) {
        if (!plan[weight].is_packed) continue;
        computing_ns += static_cast<double>(problem_.weights[weight].bytes) /
                        problem_.unpack_rate;
      }
    }
    // A ring that holds all of them never gives one up.
    if (streamed <= layout.ring_bytes) return computing_ns;
    return std::max(computing_ns,
                    static_cast<double>(streamed) / problem_.bus_rate);
  }

  const Problem& problem_;
  std::vector<bool> is_used_;
  std::vector<Plan> tried_;
  Solution best_;
};

}  // namespace

absl::StatusOr<Solution> Solve(const Problem& problem) {
  if (const int64_t least = LeastBudget(problem);
      problem.device_bytes < least) {
    return absl::ResourceExhaustedError(
        absl::StrCat("the largest use needs ", least, " bytes"));
  }
  Search search(problem);
  search.TrySpreadings();
  if (!problem.weights.empty()) search.TrySmallChanges();
  const auto& [plan, layout, prediction] = search.best();
  constexpr int kProvedCalls = 3;
  RETURN_IF_ERROR(
      Prove(problem, plan, layout.ring_bytes,
            ProgramOf(problem, plan, layout.ring_bytes, kProvedCalls)));
  return search.best();
}

int64_t BudgetOfFreeStreaming(Problem problem) {
  const double free_ns = 1.02 * ResidentNs(problem);
  int64_t low = LeastBudget(problem);
  int64_t high = 0;
  for (const Weight& weight : problem.weights) {
    high += prefetch::AlignUp(weight.bytes);
  }
  for (const int64_t precision = high / 100 + 1; high - low > precision;) {
    problem.device_bytes = low + (high - low) / 2;
    Search search(problem);
    search.TrySpreadings();
    (search.best().prediction.call_ns <= free_ns ? high : low) =
        problem.device_bytes;
  }
  return std::max(low, high);
}

}  // namespace streamlab::offload
