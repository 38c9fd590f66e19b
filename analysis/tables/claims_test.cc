#include "analysis/tables/claims.h"

#include <string>
#include <vector>

#include "analysis/judge/test_runs.h"
#include "common/testing/support.h"

namespace streamlab::analysis {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;

Claim Gain(const std::string& value, const std::string& over = "") {
  return {"Fig. 1", "Gain", "2", "e/s", value, over, 1.8};
}

std::string Judged(const Claim& claim, std::vector<Run> runs) {
  std::vector<std::string> warnings;
  const std::string table = ToMarkdown(ClaimTable(
      {{"doe", "Doe", "X0", "", {claim}}}, Analysed(std::move(runs)).studies(),
      {"papers.doe"}, warnings));
  return warnings.empty() ? table : warnings[0];
}

Run WithFast(double ms, const std::string& card = "X1") {
  return RunOf({Timed("serial", At(1), 4), Timed("fast", At(1), ms)}, {}, card);
}

TEST(Claims, AreJudgedOnEachCardApart) {
  const std::string table =
      Judged(Gain("speedup fast n=1"), {WithFast(2), WithFast(2.5, "X2")});
  EXPECT_THAT(table, HasSubstr("| rule | on X1 | on X2 |"));
  EXPECT_THAT(table, ContainsRegex("at least 1.8 . 2 .1.99–2.01.: reproduced.* "
                                   "1.60 .*: differs.*#figure.papers.doe"));
}

TEST(Claims, AreReproducedOnlyWithinABandOnBothSides) {
  Claim claim = Gain("time serial n=1", "time fast n=1");
  EXPECT_THAT(Judged(claim, {WithFast(1.7)}),
              ContainsRegex("2.35 .*: reproduced"));
  EXPECT_THAT(Judged(claim, {WithFast(1.5)}),
              ContainsRegex("2.67 .*: same direction"));
  claim.theirs = "over 1";
  EXPECT_THAT(Judged(claim, {WithFast(2)}), HasSubstr(": same direction"));
  claim.stand_in = true;
  EXPECT_THAT(Judged(claim, {WithFast(4)}), HasSubstr(": stand-in, differs"));
}

TEST(Claims, SayWhatIsWeakAboutThem) {
  Claim claim = Gain("speedup fast n=1");
  claim.changed = "It was moved.";
  auto run = WithFast(2);
  run.cases[0].labels["disturbed"] = "throttled";
  EXPECT_THAT(
      Judged(claim, {run}),
      testing::AllOf(HasSubstr("a disturbed case, and on as few as 9 samples"),
                     HasSubstr("It was moved.")));
}

TEST(Claims, AreLeftOutWithoutATimedCase) {
  auto failed = WithFast(2);
  failed.cases[1].status = CaseStatus::kFailed;
  const auto none = testing::Not(HasSubstr("doe"));
  EXPECT_THAT(Judged(Gain("speedup fast n=1"), {failed}), none);
  EXPECT_THAT(Judged(Gain("speedup fast n=2"), {WithFast(2)}), none);
  EXPECT_THAT(Judged(Gain("speedup fast n=1"), {}), none);
  EXPECT_THAT(Judged(Gain("speedup fast n=1"), {WithFast(2, "X2"), failed}),
              ContainsRegex("reproduced.* not run "));
}

TEST(Claims, StayVisibleBesideOneThatWasRun) {
  std::vector<std::string> warnings;
  const Table table = ClaimTable(
      {{.claims = {Gain("speedup fast n=1"), Gain("speedup fast n=2")}}},
      Analysed({WithFast(2)}).studies(), {}, warnings);
  EXPECT_THAT(table.lines.at(1).cells, testing::Contains("not run"));
}

TEST(Claims, GetNoNumberFromAnOverloadedCase) {
  for (const int starved : {0, 1}) {
    auto run = WithFast(2);
    run.cases[starved] = Starved(run.cases[starved]);
    for (const Claim& claim :
         {Gain("speedup fast"), Gain("time serial", "time fast")}) {
      EXPECT_THAT(Judged(claim, {run}), HasSubstr("1.8 | overloaded "));
    }
  }
}

TEST(Claims, ReadTheirValueAsTypedOrSayThatItIsUnread) {
  Claim claim = Gain("speedup fast");
  claim.theirs = "~1.9×";
  EXPECT_THAT(Judged(claim, {WithFast(2)}), HasSubstr(": reproduced"));
  claim.theirs = "1.9 on their card";
  EXPECT_THAT(Judged(claim, {WithFast(2)}), HasSubstr("only the rule"));
}

}  // namespace
}  // namespace streamlab::analysis
