#include "common/results/drift.h"

#include <vector>

#include "common/testing/support.h"

namespace streamlab {
namespace {

Case Baseline(int point, double ms) {
  return {.id = {"e", "s", "base", {{"n", point}}}, .samples_ms = {ms}};
}

Drift DriftOf(const std::vector<Case>& cases,
              const std::vector<Case>& repeats) {
  return DriftByStudy({.cases = cases, .repeats = repeats}).at({"e", "s"});
}

TEST(Drift, IsTheLargestOfAnyBaselineInTheStudy) {
  const Drift drift = DriftOf(
      {Baseline(1, 100), Baseline(2, 10)},
      {Baseline(1, 101), Baseline(2, 11), Baseline(1, 99), Baseline(2, 10.5)});
  EXPECT_TRUE(drift.measured);
  EXPECT_DOUBLE_EQ(drift.factor(), 1.1);
}

TEST(Drift, IsAssumedUnlessRepeatsSurroundThePeers) {
  Case base = Baseline(1, 10);
  EXPECT_FALSE(DriftOf({base}, {base}).measured);
  EXPECT_EQ(DriftOf({base}, {base}).factor(), kAssumedDrift);
  base.control_ms = {15};
  EXPECT_EQ(DriftOf({base}, {}).factor(), 1.5);
}

TEST(Drift, LeavesAVerdictOnlyBeyondIt) {
  const Estimate speedup = {1.2, Interval{1.19, 1.21}};
  EXPECT_EQ(Judge(AllowForDrift(speedup, 1.1)), Verdict::kFaster);
  EXPECT_EQ(Judge(AllowForDrift(speedup, 1.3)), Verdict::kInconclusive);
}

}  // namespace
}  // namespace streamlab
