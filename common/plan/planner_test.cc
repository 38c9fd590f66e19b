#include "common/plan/planner.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>
#include <vector>

#include "common/testing/support.h"

namespace streamlab::plan {
namespace {

constexpr double kTaskNs = 100'000;
constexpr int64_t kBytes = 1000;

// Chains of the given lengths, each task with a result of its own, and a join.
Program Branches(const std::vector<int>& lengths, double share) {
  Program program;
  Task join = {.alone_ns = kTaskNs, .share = share};
  for (const int length : lengths) {
    for (int i = 0; i < length; ++i) {
      const int region = static_cast<int>(program.regions.size());
      program.regions.push_back({kBytes, Region::Lifetime::kTemporary});
      Task task = {.accesses = {{region, 0, kBytes, true}},
                   .alone_ns = kTaskNs,
                   .share = share};
      if (i > 0) task.accesses.push_back({region - 1, 0, kBytes});
      if (i == length - 1) join.accesses.push_back({region, 0, kBytes});
      program.tasks.push_back(task);
    }
  }
  program.tasks.push_back(join);
  return program;
}

TEST(PlannerTest, SmallBranchesReachTheCriticalPath) {
  const Plans plans = MakePlans(Branches({3, 3, 3, 3}, 0.1)).value();
  EXPECT_EQ(plans.BoundNs(), 4 * kTaskNs);
  EXPECT_EQ(plans.parallel.at(0).streams, 4);
  EXPECT_NEAR(plans.parallel[0].predicted_ns, 4 * kTaskNs, 0.2 * kTaskNs);
  EXPECT_NEAR(plans.serial.predicted_ns, 13 * kTaskNs, 0.2 * kTaskNs);
}

TEST(PlannerTest, TheLongestBranchStartsFirst) {
  const Plans plans =
      MakePlans(Branches({1, 1, 1, 1, 4}, 0.1), {.streams = 2}).value();
  EXPECT_EQ(plans.parallel.at(0).steps[0].task, 4);
  EXPECT_NEAR(plans.parallel[0].predicted_ns, 5 * kTaskNs, 0.2 * kTaskNs);
}

TEST(PlannerTest, KernelsThatFillTheCardStayOnOneStream) {
  const Plans plans = MakePlans(Branches({3, 3}, 1)).value();
  EXPECT_EQ(plans.BoundNs(), 7 * kTaskNs);
  EXPECT_THAT(plans.parallel, testing::IsEmpty());
}

TEST(PlannerTest, AChainHoldsTwoRegionsAtATime) {
  const Plans plans = MakePlans(Branches({20}, 0.1)).value();
  EXPECT_EQ(plans.serial.bytes, 2 * kBytes);
  EXPECT_THAT(plans.parallel, testing::IsEmpty());
}

TEST(PlannerTest, ABudgetTradesSpeedForMemory) {
  Program program = Branches({2, 2, 2, 2, 2, 2}, 0.1);
  for (Task& task : program.tasks) task.workspace_bytes = 100 * kBytes;
  const Plan free = MakePlans(program)->parallel.at(0);
  const Plan tight =
      MakePlans(program, {.bytes = 250 * kBytes})->parallel.at(0);
  EXPECT_EQ(free.bytes, kBytes * 6 * 102);
  EXPECT_EQ(tight.streams, 2);
  EXPECT_GT(tight.predicted_ns, 2 * free.predicted_ns);
  EXPECT_THAT(MakePlans(program, {.bytes = 0})->parallel, testing::IsEmpty());
}

TEST(PlannerTest, TheCriticalPathGetsPriorityOnlyOnACrowdedCard) {
  Program program = Branches({8, 1, 1, 1}, 0.1);
  EXPECT_EQ(MakePlans(program)->parallel.at(0).high_priority_stream, -1);
  for (Task& task : program.tasks) task.share = 0.6;
  const Plan plan = MakePlans(program)->parallel.at(0);
  EXPECT_EQ(plan.high_priority_stream, plan.steps[0].stream);
  EXPECT_NEAR(plan.predicted_ns, 9 * kTaskNs, 0.2 * kTaskNs);
}

TEST(PlannerTest, StreamsWithAWorkspaceComeFirst) {
  Program program = Branches({4, 3, 1}, 0.1);
  program.tasks[7].workspace_bytes = kBytes;
  const Plans plans = MakePlans(program).value();
  for (const Plan& plan : plans.parallel) {
    EXPECT_EQ(std::ranges::find(plan.steps, 7, &Step::task)->stream, 0);
  }
  EXPECT_THAT(plans.parallel, testing::Not(testing::IsEmpty()));
}

TEST(PlannerTest, APoolGrowsInWholeSegments) {
  Program program = Branches({20}, 0.1);
  program.segments = {kBytes, 1500, 7000};
  EXPECT_EQ(MakePlans(program)->serial.bytes, 3000);
  program.segments.small_region_bytes = kBytes - 1;
  EXPECT_EQ(MakePlans(program)->serial.bytes, 7000);
}

TEST(GreedyTest, GivesEachChainAStreamAndAlternatesKinds) {
  Program program = Branches({2, 2, 2}, 0.5);
  for (const int task : {0, 2, 4}) program.tasks[task].name = "conv";
  program.tasks[2].share = 0.1;
  const Plan plan = MakeGreedyPlan(program).value();
  std::vector<std::pair<int, int>> launches;
  launches.reserve(plan.steps.size());
  for (const Step& step : plan.steps) {
    launches.emplace_back(step.task, step.stream);
  }
  EXPECT_EQ(launches,
            (std::vector<std::pair<int, int>>{
                {2, 0}, {3, 0}, {0, 1}, {1, 1}, {4, 2}, {5, 2}, {6, 1}}));
}

TEST(GreedyTest, ChainsBeyondTheLimitShareStreams) {
  EXPECT_EQ(MakeGreedyPlan(Branches(std::vector(40, 3), 0.1))->streams,
            kMaxStreams);
}

TEST(PlannerTest, AnEmptyProgramHasAnEmptyPlan) {
  const Plans plans = MakePlans({}).value();
  EXPECT_THAT(plans.serial.steps, testing::IsEmpty());
  EXPECT_EQ(plans.BoundNs(), 0);
}

TEST(PlannerTest, NamesWhatMakesNoSense) {
  const auto plan = [](const Task& task) {
    return MakePlans({.regions = {{8}}, .tasks = {task}});
  };
  EXPECT_THAT(plan({"add", {{0, 0, 9}}}), FailsWith("0 (add) has a range"));
  EXPECT_THAT(plan({"add", {{1, 0, 1}}}), FailsWith("outside its region"));
  EXPECT_THAT(plan({.alone_ns = NAN}), FailsWith("finite time"));
  EXPECT_THAT(plan({.share = 2}), FailsWith("share of the card"));
  EXPECT_THAT(MakePlans({}, {.streams = 17}), FailsWith("16 streams, not 17"));
}

}  // namespace
}  // namespace streamlab::plan
