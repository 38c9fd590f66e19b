#include "analysis/terminal/run_tables.h"

#include <filesystem>
#include <string>
#include <vector>

#include "analysis/judge/test_runs.h"
#include "common/results/json.h"
#include "common/results/serialize.h"
#include "common/testing/support.h"

namespace streamlab::analysis {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

TEST(DescribeTables, AlignsTheNumbersAndLetsReasonsRunOn) {
  const auto run = RunOf(
      {Timed("serial", At(1), 20, {{"floor_ms", 10}}),
       Timed("fast", At(1), 5, {{"floor_ms", 4}, {"hits", 3}}),
       Stopped(Timed("serial", At(10), 1), CaseStatus::kFailed, "it\nbroke"),
       Stopped(Timed("fast", At(10), 1), CaseStatus::kSkipped, "no room")},
      {.columns = {"hits", "absent"}});
  EXPECT_THAT(DescribeTables(run), Holds(R"(
e/s: Why?
   n  variant   median  speed-up  x floor  hits
   1  serial   20.0 ms  baseline    2.00x
   1  fast     5.00 ms     4.00x    1.25x     3
  10  serial   failed: it broke
  10  fast     skipped: no room
)"));
}

TEST(DescribeTables, GivesNoNumberThatRestsOnAnOverloadedCase) {
  auto run = RunOf({Timed("serial", {}, 2, {{"p99_ratio", 7}}),
                    Starved(Timed("starved", {}, 40, {{"p99_ms", 56}}))},
                   {.columns = {"p99_ms", "p99_ratio"}});
  EXPECT_THAT(DescribeTables(run),
              Holds(AllOf(ContainsRegex("starved +overloaded\n"),
                          HasSubstr("never drained"))));
  for (Case& result : run.cases) result.baseline = "starved";
  EXPECT_THAT(DescribeTables(run), Holds(ContainsRegex("serial +2.00 ms\n")));
}

TEST(DescribeTables, SaysWhatWasDisturbedAndWhyACaseWasTimedApart) {
  auto run = RunOf({Timed("serial", At(1), 2), Timed("torch", At(1), 1)});
  run.cases[0].labels = {{"disturbed", "it was hot"}};
  run.cases[1].labels = {{"interleaved", "no"}, {"timed_apart", "no room"}};
  EXPECT_THAT(DescribeTables(run),
              Holds(AllOf(HasSubstr("2.00x*\n"),
                          HasSubstr("  Disturbed at n=1: it was hot.\n"),
                          HasSubstr("  * Not interleaved with its baseline (no "
                                    "room): the drift wasn't measured"),
                          HasSubstr("  Throughout: n=1.\n"))));
}

// Returns a run with no GPU, which has one case of each of the studies s and t.
streamlab::Run RunWithoutAGpu() {
  const Case skipped =
      Stopped(Timed("serial", At(1), 1), CaseStatus::kSkipped, "no driver");
  auto run = RunOf({skipped, skipped});
  run.provenance["gpu_skipped"] = "no driver";
  run.cases[0].labels["checked"] = "yes";
  run.cases[1].id.study = "t";
  return run;
}

TEST(DescribeTables, OnlyCountsTheCasesThatLackedAGpu) {
  EXPECT_THAT(DescribeTables(RunWithoutAGpu()), Holds(testing::StartsWith(R"(
e/s: Why?
  GPU cases not timed: 1. Their CUDA code didn't run, so it is unverified.
  Schedules free of races, whose CPU references agree at small sizes: 1.

e/t)")));
}

TEST(DescribeRecorded,
     TakesTheSkippedCasesOfEachStudyFromTheFirstRunThatHasThem) {
  const ScratchDirectory folder;
  const auto record = [&](const std::string& card,
                          const std::vector<std::string>& studies, double ms) {
    std::string lines = Dump(ToJson(Timed("serial", At(2), 777))) + "\n";
    for (const std::string& study : studies) {
      Case result = Timed("serial", At(1), ms);
      result.id.study = study;
      lines += Dump(ToJson(result)) + "\n";
    }
    folder.Write(card + "/e.jsonl", lines);
    folder.Write(card + "/run.json", Dump({{"card", card}}));
    return folder / card;
  };
  const std::vector<std::filesystem::path> recorded = {
      record("X1", {"s"}, 2), record("X2", {"s", "t"}, 3)};
  const std::string text = DescribeRecorded(RunWithoutAGpu(), recorded).value();
  EXPECT_THAT(
      text, AllOf(ContainsRegex("Not measured here: recorded on X1.*e/s.*2.00 "
                                "ms.*recorded on X2.*e/t.*3.00 ms"),
                  Not(HasSubstr("777"))));
  EXPECT_THAT(text.substr(text.find("X2")), Not(HasSubstr("e/s")));
  EXPECT_THAT(DescribeRecorded(RunOf({Timed("serial", At(1), 1)}), recorded),
              Holds(""));
}

}  // namespace
}  // namespace streamlab::analysis
