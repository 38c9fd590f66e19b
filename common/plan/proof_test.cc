// The proof and the planner against brute force, on seeded random programs.

#include "common/plan/proof.h"

#include <algorithm>
#include <bitset>
#include <random>
#include <utility>
#include <vector>

#include "common/plan/dependencies.h"
#include "common/plan/greedy.h"
#include "common/plan/list_scheduler.h"
#include "common/plan/memory.h"
#include "common/plan/planner.h"
#include "common/testing/support.h"

namespace streamlab::plan {
namespace {

constexpr int kMaxTasks = 24;
constexpr int kRegionBytes = 6;

int Below(std::mt19937& random, int limit) {
  return static_cast<int>(random() % limit);
}

Program RandomProgram(std::mt19937& random) {
  Program program;
  for (int count = 1 + Below(random, 12); count > 0; --count) {
    program.regions.push_back(
        {kRegionBytes, static_cast<Region::Lifetime>(Below(random, 3))});
  }
  for (int count = 1 + Below(random, kMaxTasks); count > 0; --count) {
    Task task = {.opaque = Below(random, 20) == 0,
                 .kind = static_cast<SimulatedTask::Kind>(1 + Below(random, 3)),
                 .alone_ns = Below(random, 5) * 10'000.0,
                 .share = Below(random, 5) / 4.0,
                 .workspace_bytes = Below(random, 4) == 0 ? 100 : 0};
    for (int accesses = Below(random, 4); accesses > 0; --accesses) {
      const int begin = Below(random, kRegionBytes);
      task.accesses.push_back(
          {Below(random, static_cast<int>(program.regions.size())), begin,
           begin + 1 + Below(random, kRegionBytes - begin),
           Below(random, 3) == 0});
    }
    program.tasks.push_back(task);
  }
  return program;
}

Plan RandomPlan(const Program& program, std::mt19937& random) {
  const Policy policy = {.streams = 1 + Below(random, 6),
                         .workspace_streams = 1 + Below(random, 6),
                         .window = 1 + Below(random, kMaxTasks),
                         .critical_path_first = Below(random, 2) == 0};
  const Dependencies order = FindDependencies(program, 1 + Below(random, 4));
  return PlanMemory(program, ListSchedule(program, order, policy));
}

std::vector<int> UsersOf(const Program& program, int region) {
  std::vector<int> users;
  for (int task = 0; task < std::ssize(program.tasks); ++task) {
    if (std::ranges::count(program.tasks[task].accesses, region,
                           &Access::region) > 0) {
      users.push_back(task);
    }
  }
  return users;
}

bool MustPrecede(const Program& program, int first, int second) {
  if (program.tasks[first].opaque || program.tasks[second].opaque) return true;
  for (const Access& a : program.tasks[first].accesses) {
    for (const Access& b : program.tasks[second].accesses) {
      if (a.region != b.region) continue;
      const bool allocates =
          program.regions[a.region].lifetime != Region::Lifetime::kExternal &&
          UsersOf(program, a.region).front() == first;
      if (allocates ||
          ((a.writes || b.writes) && a.begin < b.end && b.begin < a.end)) {
        return true;
      }
    }
  }
  return false;
}

bool SoundByBruteForce(const Program& program, const Plan& plan) {
  std::vector<std::bitset<kMaxTasks>> ancestors(program.tasks.size());
  std::vector<int> stream_of(program.tasks.size());
  for (int later = 0; later < std::ssize(plan.steps); ++later) {
    const Step& step = plan.steps[later];
    stream_of[step.task] = step.stream;
    for (int earlier = 0; earlier < later; ++earlier) {
      const Step& source = plan.steps[earlier];
      if (source.stream == step.stream ||
          std::ranges::count(step.waits, earlier) > 0) {
        ancestors[step.task] |= ancestors[source.task];
        ancestors[step.task].set(source.task);
      }
    }
  }
  for (const Step& step : plan.steps) {
    for (int first = 0; first < step.task; ++first) {
      if (MustPrecede(program, first, step.task) &&
          !ancestors[step.task][first]) {
        return false;
      }
    }
    for (const int region : step.releases) {
      const std::vector<int> users = UsersOf(program, region);
      if (stream_of[users.front()] != step.stream) return false;
      for (const int user : users) {
        if (!ancestors[step.task][user]) return false;
      }
    }
  }
  return true;
}

TEST(ProofTest, EveryPlanIsSoundAndNeedsEachOfItsWaits) {
  std::mt19937 random(1);
  int deleted = 0;
  for (int round = 0; round < 400; ++round) {
    SCOPED_TRACE(round);
    const Program program = RandomProgram(random);
    Plan plan = RandomPlan(program, random);
    ASSERT_TRUE(SoundByBruteForce(program, plan));
    ASSERT_OK(Prove(program, plan));
    for (Step& step : plan.steps) {
      const std::vector<int> waits = step.waits;
      for (const int wait : waits) {
        std::erase(step.waits, wait);
        ASSERT_FALSE(SoundByBruteForce(program, plan));
        ASSERT_THAT(Prove(program, plan), FailsWith("race"));
        step.waits = waits;
        ++deleted;
      }
    }
  }
  EXPECT_GT(deleted, 500);
}

TEST(ProofTest, NoReleaseCanComeEarlier) {
  std::mt19937 random(2);
  int moved = 0;
  for (int round = 0; round < 200; ++round) {
    SCOPED_TRACE(round);
    const Program program = RandomProgram(random);
    const Plan plan = RandomPlan(program, random);
    for (int from = 0; from < std::ssize(plan.steps); ++from) {
      for (const int region : plan.steps[from].releases) {
        for (int to = 0; to < from; ++to) {
          Plan early = plan;
          std::erase(early.steps[from].releases, region);
          early.steps[to].releases.push_back(region);
          ASSERT_FALSE(SoundByBruteForce(program, early));
          ASSERT_FALSE(Prove(program, early).ok());
          ++moved;
        }
      }
    }
  }
  EXPECT_GT(moved, 500);
}

TEST(ProofTest, AgreesWithBruteForceOnPlansThatThePlannerDidNotMake) {
  std::mt19937 random(3);
  int sound = 0;
  constexpr int kRounds = 1500;
  for (int round = 0; round < kRounds; ++round) {
    const Program program = RandomProgram(random);
    Plan plan = RandomPlan(program, random);
    const int count = static_cast<int>(plan.steps.size());
    Step& step = plan.steps[Below(random, count)];
    if (round % 2 == 0) {
      step.stream = Below(random, plan.streams);
    } else {
      std::swap(step.task, plan.steps[Below(random, count)].task);
    }
    const bool expected = SoundByBruteForce(program, plan);
    ASSERT_EQ(Prove(program, plan).ok(), expected) << round;
    sound += expected ? 1 : 0;
  }
  EXPECT_GT(sound, kRounds / 10);
  EXPECT_LT(sound, kRounds * 9 / 10);
}

TEST(ProofTest, DependenciesOrderOnlyWhatMustBe) {
  std::mt19937 random(4);
  for (int round = 0; round < 300; ++round) {
    const Program program = RandomProgram(random);
    const Dependencies order = FindDependencies(program, 1 + round % 4);
    for (int task = 0; task < order.tasks; ++task) {
      std::vector<int> sources = order.predecessors[task];
      while (!sources.empty()) {
        const int earlier = sources.back();
        sources.pop_back();
        if (order.IsJoin(earlier)) {
          const std::vector<int>& joined = order.predecessors[earlier];
          sources.insert(sources.end(), joined.begin(), joined.end());
        } else {
          ASSERT_LT(earlier, task);
          ASSERT_TRUE(MustPrecede(program, earlier, task)) << round;
        }
      }
    }
    EXPECT_TRUE(SoundByBruteForce(
        program, PlanMemory(program, PlaceGreedily(program, order))));
  }
}

TEST(ProofTest, RowsAndWholeReadsTakeFewEdgesInAnyOrder) {
  constexpr int kRows = 1000;
  for (const int run : {kRows, 50, 1}) {
    Program program = {.regions = {{kRows}}};
    for (int first = 0; first < kRows; first += run) {
      program.tasks.insert(program.tasks.end(), run,
                           {.accesses = {{0, 0, kRows}}});
      for (int row = first; row < first + run; ++row) {
        program.tasks.push_back({.accesses = {{0, row, row + 1, true}}});
      }
    }
    program.tasks.insert(program.tasks.end(), kRows,
                         {.accesses = {{0, 0, kRows}}});
    size_t edges = 0;
    for (const auto& nodes : FindDependencies(program).predecessors) {
      edges += nodes.size();
    }
    EXPECT_LT(edges, 100 * program.tasks.size()) << run;
  }
}

TEST(ProofTest, SearchedPlansKeepTheLimitsAndTheBound) {
  std::mt19937 random(5);
  int parallel = 0;
  for (int round = 0; round < 150; ++round) {
    SCOPED_TRACE(round);
    const Program program = RandomProgram(random);
    const Limits limits = {1 + Below(random, kMaxStreams), Below(random, 400)};
    const Plans plans = MakePlans(program, limits).value();
    EXPECT_GE(plans.serial.predicted_ns, plans.BoundNs());
    for (const Plan& plan : plans.parallel) {
      EXPECT_TRUE(SoundByBruteForce(program, plan));
      EXPECT_LE(plan.streams, limits.streams);
      EXPECT_LE(plan.bytes, limits.bytes);
      EXPECT_GE(plan.predicted_ns, plans.BoundNs());
      EXPECT_LT(plan.predicted_ns, plans.serial.predicted_ns);
      ++parallel;
    }
  }
  EXPECT_GT(parallel, 50);
}

TEST(ProofTest, NamesAMalformedPlanAndAWrongRelease) {
  const Program program = {.regions = {{4, Region::Lifetime::kResult},
                                       {4, Region::Lifetime::kTemporary}},
                           .tasks = {{"a", {{0, 0, 4, true}, {1, 0, 4, true}}},
                                     {"b", {{1, 0, 4}}},
                                     {"c"}}};
  const auto prove = [&](std::vector<Step> steps) {
    return Prove(program, {.steps = std::move(steps), .streams = 1});
  };
  EXPECT_OK(prove({{0}, {1}, {.task = 2, .releases = {1}}}));
  EXPECT_THAT(prove({{0}, {1}}), FailsWith("too few"));
  EXPECT_THAT(prove({{0}, {1}, {1}}), FailsWith("step 2 is malformed"));
  EXPECT_THAT(prove({{0}, {1, 0, {1}}, {2}}), FailsWith("step 1 is malformed"));
  EXPECT_THAT(prove({{0}, {1}, {.task = 2, .releases = {0}}}),
              FailsWith("region 0 isn't for operation 2 (c) to release"));
  EXPECT_THAT(prove({{0}, {1}, {.task = 2, .releases = {1, 1}}}),
              FailsWith("region 1 isn't for"));
  EXPECT_THAT(prove({{0}, {.task = 2, .releases = {1}}, {1}}),
              FailsWith("may reuse region 1 while operation 1 (b) needs it"));
}

}  // namespace
}  // namespace streamlab::plan
