#include "analysis/tables/claims.h"

#include <string>
#include <vector>

#include "analysis/judge/test_runs.h"
#include "common/testing/support.h"

namespace streamlab::analysis {
namespace {

using ::testing::HasSubstr;

Claim Gain(const std::string& value, const std::string& over = "") {
  return {"Fig. 1", "Gain", "2", "e/s", value, over, 1.8};
}

std::string Judged(const Claim& claim, std::vector<Run> runs) {
  std::vector<std::string> warnings;
  const std::string table = ToMarkdown(
      ClaimTable({{"doe", "Doe", "X0", "", {claim}}},
                 Analysed(std::move(runs)).studies(), {"e.s"}, warnings));
  return warnings.empty() ? table : warnings[0];
}

Run WithFast(double ms, const std::string& card = "X1") {
  return RunOf({Timed("serial", At(1), 4), Timed("fast", At(1), ms)}, {}, card);
}

TEST(Claims, AreJudgedOnEachCardApart) {
  const std::string table =
      Judged(Gain("speedup fast n=1"), {WithFast(2), WithFast(2.5, "X2")});
  EXPECT_THAT(table, HasSubstr("| rule | on X1 | on X2 |"));
  EXPECT_THAT(table, HasSubstr("| 2 | at least 1.8 | 2: reproduced | 1.60: "
                               "differs on this card | [s](#figure.e.s) |"));
}

TEST(Claims, MayBeRatios) {
  EXPECT_THAT(Judged(Gain("time serial n=1", "time fast n=1"), {WithFast(1.6)}),
              HasSubstr("| 2.50: reproduced |"));
}

TEST(Claims, AreNotRunWithoutATimedCase) {
  auto failed = WithFast(2);
  failed.cases[1].status = CaseStatus::kFailed;
  EXPECT_THAT(Judged(Gain("speedup fast n=1"), {failed}), HasSubstr("not run"));
  EXPECT_THAT(Judged(Gain("speedup fast n=2"), {WithFast(2)}),
              HasSubstr("not run"));
  EXPECT_THAT(Judged(Gain("speedup fast n=1"), {}), HasSubstr("not run"));
  EXPECT_THAT(Judged(Gain("speedup fast n=1"), {WithFast(2, "X2"), failed}),
              HasSubstr("| 2: reproduced | not run |"));
  EXPECT_THAT(Judged(Gain("speedup fast 1"), {WithFast(2)}),
              HasSubstr("a claim of doe can't be tested"));
}

}  // namespace
}  // namespace streamlab::analysis
