#include "common/offload/streamer.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <random>
#include <vector>

#include "common/offload/program.h"
#include "common/offload/proof.h"
#include "common/offload/test_problems.h"
#include "common/prefetch/planner.h"
#include "gtest/gtest.h"

namespace streamlab::offload {
namespace {

std::vector<int> Uploads(const std::vector<Action>& actions) {
  std::vector<int> weights;
  for (const Action& action : actions) {
    if (action.kind == Action::Kind::kUpload) weights.push_back(action.weight);
  }
  return weights;
}

// Returns what a ring of this many weights of one size uploads for these uses.
std::vector<int> UploadsFor(const Problem& problem, int slots,
                            const std::vector<int>& uses) {
  Streamer streamer(problem, Plan(problem.weights.size()), slots * kMebibyte);
  std::vector<Action> actions;
  streamer.Start(actions);
  for (const int weight : uses) {
    EXPECT_TRUE(streamer.Begin({&weight, 1}, actions));
    streamer.End(actions);
  }
  return Uploads(actions);
}

TEST(Streamer, UploadsForTheNextCallDuringThisOne) {
  EXPECT_EQ(UploadsFor(Chain({1, 1, 1, 1}, 0), 2, {0, 1, 2, 3}),
            (std::vector{0, 1, 2, 3, 0, 1}));
}

TEST(Streamer, DoesNotUploadASkippedBlock) {
  EXPECT_EQ(UploadsFor(Chain({1, 1, 1, 1, 1, 1, 1}, 0), 2, {0, 5}),
            (std::vector{0, 1, 2, 5, 6, 0}));
}

TEST(Streamer, UploadsAnIrregularWeightOnlyWhenItIsAskedFor) {
  Problem problem = Chain({1, 1, 1, 1}, 0);
  problem.weights[1].is_regular = problem.weights[2].is_regular = false;
  EXPECT_EQ(UploadsFor(problem, 3, {0, 2, 3, 0, 3}), (std::vector{0, 3, 2}));
}

TEST(Streamer, KeepsASlotThatIsNeededAgainAtOnce) {
  Problem problem = Chain({1, 1}, 0);
  problem.uses.insert(problem.uses.begin(), problem.uses[0]);
  EXPECT_EQ(UploadsFor(problem, 1, {0, 0, 1}), (std::vector{0, 1, 0}));
}

TEST(Streamer, RefusesAUseThatIsLargerThanTheRing) {
  Streamer streamer(Chain({1, 1, 1}, 0), Plan(3), 2 * kMebibyte);
  std::vector<Action> actions;
  EXPECT_FALSE(streamer.Begin(std::vector{0, 1, 2}, actions));
}

// Returns what the host does in calls that often leave the order.
Program WanderingProgram(const Problem& problem, const Plan& plan,
                         int64_t ring_bytes, std::mt19937& random) {
  Streamer streamer(problem, plan, ring_bytes);
  Program program;
  std::vector<Action> actions;
  const auto carry_out = [&] {
    program.insert(program.end(), actions.begin(), actions.end());
    actions.clear();
  };
  streamer.Start(actions);
  const size_t count = problem.uses.size();
  for (size_t step = 0, use = 0; step < 100; ++step) {
    use = (random() % 3 == 0 ? random() : use + 1) % count;
    const std::vector<int>& weights = problem.uses[use].weights;
    EXPECT_TRUE(streamer.Begin(weights, actions));
    carry_out();
    for (const int weight : weights) program.emplace_back(Await{weight});
    program.emplace_back(Launch{static_cast<int>(use)});
    streamer.End(actions);
  }
  return program;
}

TEST(Streamer, IsRightInAnyOrderAndAgreesWithThePrefetcher) {
  std::mt19937 random(3);  // NOLINT(cert-msc51-cpp)
  for (int i = 0; i < 100; ++i) {
    const Problem problem = RandomProblem(random, 2 + i % 12);
    const Plan plan(problem.weights.size());
    const int64_t ring_bytes = LayOut(problem, plan).value().ring_bytes;
    const Program program = WanderingProgram(problem, plan, ring_bytes, random);
    ASSERT_TRUE(Prove(problem, plan, ring_bytes, program).ok()) << i;

    prefetch::Planner prefetcher(
        prefetch::Limits::For({.device_bytes = ring_bytes, .pinned_bytes = 0})
            .value());
    std::vector<int64_t> items(plan.size());
    for (const auto& entry : program) {
      const Action* action = std::get_if<Action>(&entry);
      if (action == nullptr) continue;
      int64_t& item = items[action->weight];
      if (action->kind == Action::Kind::kRelease) {
        prefetcher.Release(item);
        continue;
      }
      // The prefetcher's planner never reads the bytes.
      static constexpr std::byte kHost{};
      const size_t bytes = problem.weights[action->weight].bytes;
      item = prefetcher.admitted();
      ASSERT_TRUE(prefetcher
                      .Admit({.input = {&kHost, bytes}, .keep = true},
                             {.input = true, .output = true})
                      .ok());
      while (!prefetcher.Place()) prefetcher.Retire();
      ASSERT_EQ(prefetcher.Kept(item), action->offset);
    }
  }
}

}  // namespace
}  // namespace streamlab::offload
