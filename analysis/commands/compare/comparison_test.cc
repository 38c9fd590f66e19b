#include "analysis/commands/compare/comparison.h"

#include <vector>

#include "analysis/judge/test_runs.h"
#include "common/testing/support.h"

namespace streamlab::analysis {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

Comparison Between(const std::vector<Case>& before,
                   const std::vector<Case>& after, double tolerance = 0.02,
                   const char* new_card = "X1") {
  return Compare({"old", RunOf(before)}, {"new", RunOf(after, {}, new_card)},
                 tolerance)
      .value();
}

TEST(Compare, FindsNothingBetweenEqualRuns) {
  const std::vector<Case> cases = {Timed("serial", At(1), 2),
                                   Timed("fast", At(1), 1)};
  EXPECT_THAT(
      Between(cases, cases).text,
      AllOf(testing::StartsWith("The runs' own noise"),
            testing::EndsWith(
                "Verdicts against the baseline that repeat: 1 of 1.\n"
                "0 regressions; 0 faster, 2 the same, 0 inconclusive.\n")));
}

TEST(Compare, CountsANewOverloadButNoChangeOfAnOverloadedTime) {
  const Case starved = Starved(Timed("serial", At(1), 50));
  const Comparison worse = Between({Timed("serial", At(1), 2)}, {starved});
  EXPECT_EQ(worse.regressions, 1);
  EXPECT_THAT(worse.text, HasSubstr("ok -> overloaded"));
  EXPECT_EQ(
      Between({starved}, {Starved(Timed("serial", At(1), 99))}).regressions, 0);
}

TEST(Compare, ListsEachKindOfChange) {
  const Comparison comparison =
      Between({Timed("serial", At(1), 3), Timed("fast", At(1), 1),
               Timed("gone", At(1), 1)},
              {Timed("serial", At(1), 2), Timed("fast", At(1), 4),
               Timed("new", At(1), 1)},
              0.02, "X2");
  EXPECT_EQ(comparison.regressions, 1);
  EXPECT_THAT(
      comparison.text,
      AllOf(HasSubstr("Slower (1):\n  e/s/fast n=1: 1.00 ms -> 4.00 ms"),
            HasSubstr("Faster (1):\n  e/s/serial n=1"),
            HasSubstr("against serial: faster at 3.00x -> slower at 0.500x"),
            HasSubstr("Only in OLD (1):\n  e/s/gone"),
            HasSubstr("Only in NEW (1):\n  e/s/new"),
            HasSubstr("card: X1 -> X2"), HasSubstr("not from the same card")));
}

TEST(Compare, ListsEveryVerdictThatDoesNotRepeat) {
  Case unsteady = Timed("fast", {}, 1);
  unsteady.samples_ms = {1, 1, 2, 3, 3};
  EXPECT_THAT(
      Between({Timed("serial", {}, 2), Timed("fast", {}, 1)},
              {Timed("serial", {}, 2), unsteady})
          .text,
      AllOf(HasSubstr("Inconclusive in only one run (1):\n  e/s/fast against "
                      "serial: faster at 2.00x -> inconclusive"),
            HasSubstr("repeat: 0 of 1")));
}

TEST(Compare, CountsOnlyWhatGotWorse) {
  const Case ok = Timed("serial", {}, 1);
  const Case failed = Stopped(ok, CaseStatus::kFailed, "wrong");
  EXPECT_EQ(Between({ok}, {failed}).regressions, 1);
  EXPECT_EQ(Between({Timed("other", {}, 1)}, {failed}).regressions, 1);
  EXPECT_EQ(Between({failed}, {failed}).regressions, 0);
  EXPECT_EQ(Between({failed}, {ok}).regressions, 0);
  EXPECT_EQ(
      Between({ok}, {Stopped(ok, CaseStatus::kSkipped, "no GPU")}).regressions,
      0);
  EXPECT_EQ(Between({ok}, {Timed("serial", {}, 1.05)}).regressions, 1);
  EXPECT_EQ(Between({ok}, {Timed("serial", {}, 1.05)}, 0.1).regressions, 0);
}

TEST(Compare, AllowsForTheNoiseThatEitherRunShows) {
  Case scattered = Timed("serial", {}, 1);
  scattered.samples_ms.back() = 1.3;
  Case unlike_its_control = Timed("serial", {}, 1);
  unlike_its_control.control_ms = {1.3};
  for (const Case& before : {scattered, unlike_its_control}) {
    const Comparison within = Between({before}, {Timed("serial", {}, 1.2)});
    EXPECT_EQ(within.regressions, 0);
    EXPECT_THAT(within.text, HasSubstr("within the runs' own noise (1)"));
    EXPECT_EQ(Between({before}, {Timed("serial", {}, 2)}).regressions, 1);
  }
}

TEST(Compare, DistrustsASteadyCaseInANoisyRun) {
  std::vector<Case> cases = {Timed("serial", At(1), 1),
                             Timed("serial", At(2), 1),
                             Timed("serial", At(3), 1)};
  const std::vector<Case> after = {Timed("serial", At(1), 1.2)};
  cases[1].samples_ms.back() = 1.3;
  EXPECT_EQ(Between(cases, after).regressions, 1);
  cases[2].samples_ms.back() = 1.3;
  EXPECT_EQ(Between(cases, after).regressions, 0);
}

TEST(Compare, SaysWhenThereAreTooFewSamples) {
  Case once = Timed("serial", {}, 1);
  once.samples_ms = {9};
  const Comparison comparison = Between({Timed("serial", {}, 1)}, {once});
  EXPECT_EQ(comparison.regressions, 0);
  EXPECT_THAT(comparison.text, HasSubstr("e/s/serial: 1.00 ms -> 9.00 ms"));
  EXPECT_THAT(comparison.text, HasSubstr("Too few samples to judge 1 case"));
}

}  // namespace
}  // namespace streamlab::analysis
