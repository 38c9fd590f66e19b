#include "common/offload/planner.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <random>
#include <vector>

#include "absl/status/status.h"
#include "common/offload/prediction.h"
#include "common/offload/test_problems.h"
#include "gtest/gtest.h"

namespace streamlab::offload {
namespace {

// Returns the time of the best of all plans.
double BruteForceNs(const Problem& problem) {
  const int count = static_cast<int>(problem.weights.size());
  double best_ns = std::numeric_limits<double>::infinity();
  for (int code = 0; code < 1 << (2 * count); ++code) {
    Plan plan(count);
    bool is_possible = true;
    for (int i = 0; i < count; ++i) {
      plan[i] = {.is_kept = (code >> (2 * i) & 1) != 0,
                 .is_packed = (code >> (2 * i) & 2) != 0};
      is_possible &= !plan[i].is_packed || problem.weights[i].packed_bytes > 0;
    }
    const auto layout = is_possible ? LayOut(problem, plan) : std::nullopt;
    if (!layout) continue;
    best_ns =
        std::min(best_ns, Predict(problem, plan, layout->ring_bytes).call_ns);
  }
  return best_ns;
}

// The layers of the study's decoder, between its two tables of tokens.
std::vector<int64_t> Decoder() {
  std::vector<int64_t> sizes = {250};
  for (int layer = 0; layer < 14; ++layer) {
    sizes.insert(sizes.end(), {32, 32, 32, 32, 86, 86, 86});
  }
  sizes.push_back(250);
  return sizes;
}
constexpr int64_t kDecoderMebibytes = 2 * 250 + 14 * 386;

TEST(OffloadPlanner, ComesCloseToBruteForce) {
  constexpr int kProblems = 40;
  std::mt19937 random(1);  // NOLINT(cert-msc51-cpp)
  int matched = 0;
  for (int i = 0; i < kProblems; ++i) {
    const Problem problem = RandomProblem(random, 3 + i % 4);
    const absl::StatusOr<Solution> solution = Solve(problem);
    ASSERT_TRUE(solution.ok()) << solution.status();
    const double ratio = solution->prediction.call_ns / BruteForceNs(problem);
    EXPECT_GE(ratio, 1) << "problem " << i;
    EXPECT_LE(ratio, 1.05) << "problem " << i;
    matched += ratio < 1.002;
  }
  EXPECT_GE(matched, kProblems * 9 / 10);
}

TEST(OffloadPlanner, StaysWithinTheBudget) {
  std::mt19937 random(2);  // NOLINT(cert-msc51-cpp)
  for (int i = 0; i < 5; ++i) {
    const Problem problem = RandomProblem(random, 30);
    const Layout layout = Solve(problem).value().layout;
    EXPECT_GE(layout.ring_bytes, 0);
    EXPECT_LE(layout.scratch_bytes + layout.ring_bytes + layout.kept_bytes,
              problem.device_bytes);
  }
}

TEST(OffloadPlanner, TheLeastBudgetIsTheLargestUse) {
  Problem problem = Chain({4, 8, 2}, 1e3);
  problem.uses.push_back({.weights = {0, 1}});
  problem.device_bytes = 12 * kMebibyte;
  EXPECT_EQ(LeastBudget(problem), problem.device_bytes);
  EXPECT_TRUE(Solve(problem).ok());
  --problem.device_bytes;
  EXPECT_TRUE(absl::IsResourceExhausted(Solve(problem).status()));
}

TEST(OffloadPlanner, ComesCloseToTheBusWhereThatIsTheLimit) {
  Problem problem = Chain(Decoder(), 1e3);
  problem.device_bytes = kDecoderMebibytes / 2 * kMebibyte;
  const double bound_ns = 2e4 * kDecoderMebibytes / 2;
  const double call_ns = Solve(problem).value().prediction.call_ns;
  EXPECT_GT(call_ns, bound_ns);
  EXPECT_LT(call_ns, 1.1 * bound_ns);
}

TEST(OffloadPlanner, PacksOnlyWhereThatSavesTime) {
  Problem waiting = Chain(Decoder(), 1e3, /*may_pack=*/true);
  Problem computing = Chain(Decoder(), 4e4, /*may_pack=*/true);
  waiting.device_bytes = computing.device_bytes =
      kDecoderMebibytes / 2 * kMebibyte;
  EXPECT_LT(Solve(waiting).value().prediction.call_ns,
            0.75 * 2e4 * kDecoderMebibytes / 2);
  const Solution solution = Solve(computing).value();
  EXPECT_EQ(solution.layout.scratch_bytes, 0);
  EXPECT_LT(solution.prediction.call_ns, 1.002 * ResidentNs(computing));
}

TEST(OffloadPlanner, MakesFewUploadsWhereTheBusHasTimeToSpare) {
  Problem problem = Chain(Decoder(), 4e4);
  problem.device_bytes = kDecoderMebibytes / 2 * kMebibyte;
  // The 42 larger weights of the layers would free more than enough.
  EXPECT_LE(Solve(problem).value().prediction.uploads, 42);
}

TEST(OffloadPlanner, StreamsWhatNoCallUses) {
  Problem problem = Chain({8, 8, 8, 8}, 1e3);
  problem.uses.erase(problem.uses.begin() + 1, problem.uses.begin() + 3);
  problem.device_bytes = 24 * kMebibyte;
  EXPECT_EQ(Solve(problem).value().prediction.uploaded_bytes, 0);
}

TEST(OffloadPlanner, FindsTheBudgetFromWhichStreamingIsFree) {
  // In a call's time the bus carries half of the weights.
  Problem problem = Chain(std::vector<int64_t>(40, 32), 1e4);
  problem.device_bytes = BudgetOfFreeStreaming(problem);
  EXPECT_GT(problem.device_bytes, kMebibyte * 20 * 32);
  EXPECT_LT(problem.device_bytes, kMebibyte * 25 * 32);
  EXPECT_LE(Solve(problem).value().prediction.call_ns,
            1.02 * ResidentNs(problem));
}

}  // namespace
}  // namespace streamlab::offload
