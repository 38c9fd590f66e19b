#include "common/schedule/check/step_checker.h"

#include <cstdint>
#include <map>
#include <random>
#include <utility>
#include <vector>

#include "common/schedule/check/step.h"
#include "common/testing/brute_force.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace streamlab::check {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::Pair;
using enum Access::Mode;
using enum Fault::Kind;
using enum Step::Kind;

constexpr Range kBytes = {.buffer = 0, .count = 8};

// Returns each fault's kind and other step.
std::vector<std::pair<Fault::Kind, int>> FaultsOf(
    const std::vector<Step>& steps) {
  std::vector<std::pair<Fault::Kind, int>> faults;
  StepChecker checker;
  for (const Step& step : steps) {
    for (const Fault& fault : checker.Add(step)) {
      faults.emplace_back(fault.kind, fault.other);
    }
  }
  return faults;
}

// Returns the same faults, once the oracle has agreed with them.
std::vector<std::pair<Fault::Kind, int>> AgreedFaultsOf(
    const std::vector<Step>& steps) {
  EXPECT_TRUE(CheckerAgreesWithBruteForce(steps));
  return FaultsOf(steps);
}

std::vector<Step> OnOneThread(std::vector<Step> steps) {
  for (Step& step : steps) step.thread = 0;
  return steps;
}

TEST(StepChecker, OneThreadsWaitOrdersNothingForAnother) {
  std::vector<Step> steps = {
      {.kind = kAllocate, .buffer = 0},
      {.id = 1, .stream = 0, .accesses = {{kBytes, kWrite}}},
      {.kind = kRecord, .stream = 0, .event = 0},
      {.kind = kWait, .event = 0},
      {.id = 2, .thread = 1, .stream = 1, .accesses = {{kBytes, kRead}}}};
  EXPECT_THAT(AgreedFaultsOf(steps), ElementsAre(Pair(kRace, 1)));
  EXPECT_THAT(AgreedFaultsOf(OnOneThread(steps)), IsEmpty());

  // The first thread hands over to the second, as through a queue.
  steps.insert(steps.end() - 1, {{.kind = kRecord, .event = 1},
                                 {.kind = kWait, .thread = 1, .event = 1}});
  EXPECT_THAT(AgreedFaultsOf(steps), IsEmpty());
}

TEST(StepChecker, AThreadsOwnWorkPrecedesOnlyWhatItIssuesLater) {
  const Step allocate = {.kind = kAllocate, .buffer = 0};
  const Step fill = {.id = 1, .accesses = {{kBytes, kWrite}}};
  const Step upload = {.id = 2, .stream = 0, .accesses = {{kBytes, kRead}}};
  EXPECT_THAT(AgreedFaultsOf({allocate, fill, upload}), IsEmpty());
  EXPECT_THAT(AgreedFaultsOf({allocate, upload, fill}),
              ElementsAre(Pair(kRace, 2)));
}

TEST(StepChecker, FollowsABuffersLifetime) {
  const Step earlier = {.stream = 0};
  const Step allocate = {.kind = kAllocate, .id = 1, .stream = 0, .buffer = 0};
  const Step use = {.id = 2, .stream = 1, .accesses = {{kBytes, kWrite}}};
  const Step free = {.kind = kFree, .stream = 0, .buffer = 0};
  const auto record = [](int stream) {
    return Step{.kind = kRecord, .stream = stream, .event = 0};
  };
  const auto wait = [](int stream) {
    return Step{.kind = kWait, .stream = stream, .event = 0};
  };
  EXPECT_THAT(AgreedFaultsOf({earlier, record(0), wait(1), allocate, use,
                              record(1), wait(0), free}),
              IsEmpty());
  EXPECT_THAT(AgreedFaultsOf({earlier, allocate, use}),
              ElementsAre(Pair(kUsedEarly, 1)));
  EXPECT_THAT(AgreedFaultsOf({allocate, use, free}),
              ElementsAre(Pair(kFreedEarly, 2)));
  EXPECT_THAT(AgreedFaultsOf({allocate, free, use, free}),
              ElementsAre(Pair(kUnallocated, -1), Pair(kUnallocated, -1)));
}

TEST(StepChecker, KeepsOneAccessOfARepeatedStep) {
  std::vector<Step> steps = {{.kind = kAllocate, .buffer = 0}};
  steps.insert(steps.end(), 1000,
               {.id = 1, .stream = 0, .accesses = {{kBytes, kWrite}}});
  steps.push_back({.id = 2, .stream = 1, .accesses = {{kBytes, kRead}}});
  EXPECT_THAT(FaultsOf(steps), ElementsAre(Pair(kRace, 1)));
}

TEST(StepChecker, TellsColumnsOfTwoPitchesApartHoweverManyRowsTheyHave) {
  const Range matrix = {.buffer = 0, .count = int64_t{12} << 40};
  const auto beside_column = [&](int64_t column) {
    return FaultsOf(
        {{.kind = kAllocate, .buffer = 0},
         {.stream = 0, .accesses = {{matrix.Columns(4, 0, 1), kWrite}}},
         {.stream = 1, .accesses = {{matrix.Columns(6, column, 1), kRead}}}});
  };
  EXPECT_THAT(beside_column(1), IsEmpty());
  EXPECT_THAT(beside_column(2), ElementsAre(Pair(kRace, 0)));
}

// Returns a list with repeated steps or, for a quarter of the seeds, with
// ranks.
std::vector<Step> RandomSteps(int seed) {
  std::mt19937 random(seed);
  const auto below = [&](int limit) {
    return static_cast<int>(random() % limit);
  };
  const int threads = 1 + below(3);
  const int streams = 1 + below(3);
  const int buffers = 1 + below(3);
  const int usual_pitch = 1 + below(12);
  const auto access = [&] {
    Range bytes = {below(buffers), below(24), 1 + below(8)};
    if (below(2) == 0) {
      bytes.pitch = below(2) == 0 ? usual_pitch : 1 + below(12);
      bytes.width = 1 + below(1 + below(static_cast<int>(bytes.pitch)));
      bytes.count = bytes.width * (1 + below(12));
    }
    return Access{bytes, static_cast<Access::Mode>(below(3))};
  };
  std::vector<Step> steps;
  std::vector<bool> live(buffers);
  for (int id = 0, count = below(60); id < count; ++id) {
    Step step = {
        .id = id, .thread = below(threads), .stream = below(streams + 1) - 1};
    const int choice = below(12);
    if (id < buffers || choice == 0) {
      step.buffer = id < buffers ? id : below(buffers);
      step.kind = live[step.buffer] || below(10) == 0 ? kFree : kAllocate;
      live[step.buffer] = step.kind == kAllocate;
    } else if (choice < 7) {
      step.kind = choice < 3 ? kRecord : kWait;
      step.event = below(3);
    } else if (const Step& old = steps[below(id)];
               choice == 7 && old.kind == kWork) {
      step = old;
    } else {
      for (int left = below(3); left >= 0; --left) {
        step.accesses.push_back(access());
      }
    }
    steps.push_back(step);
  }
  if (seed % 4 == 0) {
    for (int id = 0; Step& step : steps) {
      step.id = id++;
      step.rank = below(8);
    }
  }
  return steps;
}

TEST(StepChecker, AgreesWithBruteForceOnRandomLists) {
  std::map<Fault::Kind, int> faults;
  int hidden_by_one_clock = 0;
  for (int seed = 0; seed < 2000; ++seed) {
    const std::vector<Step> steps = RandomSteps(seed);
    ASSERT_TRUE(CheckerAgreesWithBruteForce(steps)) << "seed " << seed;
    const int before = faults[kRace];
    for (const auto& [kind, other] : FaultsOf(steps)) ++faults[kind];
    int races = faults[kRace] - before;
    for (const auto& [kind, other] : FaultsOf(OnOneThread(steps))) {
      if (kind == kRace) --races;
    }
    if (races > 0) ++hidden_by_one_clock;
  }
  for (const Fault::Kind kind :
       {kRace, kReordered, kUnallocated, kUsedEarly, kFreedEarly}) {
    EXPECT_GT(faults[kind], 100) << static_cast<int>(kind);
  }
  EXPECT_GT(hidden_by_one_clock, 100);
}

}  // namespace
}  // namespace streamlab::check
