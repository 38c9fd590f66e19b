#include "analysis/judge/study_results.h"

#include <string>
#include <vector>

#include "analysis/judge/test_runs.h"
#include "common/testing/support.h"

namespace streamlab::analysis {
namespace {

using ::testing::ElementsAre;
using ::testing::Field;

TEST(Analyse, OrdersRowsByPointWithTheBaselineFirst) {
  const Analysed data(
      {RunOf({Timed("fast", At(10), 1), Timed("serial", At(10), 4),
              Timed("serial", At(9), 2)})});
  std::vector<std::string> order;
  for (const Row& row : data.study().rows) {
    order.push_back(row.id().variant + " " + ToString(row.id().params));
  }
  EXPECT_THAT(order, ElementsAre("serial n=9", "serial n=10", "fast n=10"));
  EXPECT_EQ(data.study().rows[2].speedup->value, 4);
}

TEST(Analyse, NeverBorrowsABaselineFromAnotherRun) {
  const Analysed data(
      {RunOf({Timed("serial", At(1), 2), Timed("fast", At(1), 1)}),
       RunOf({Timed("serial", At(1), 9), Timed("fast", At(1), 3)}),
       RunOf({Timed("fast", At(1), 1)})});
  const std::vector<Row>& rows = data.study().rows;
  ASSERT_EQ(rows.size(), 5);
  EXPECT_EQ(rows[2].speedup->value, 2);
  EXPECT_EQ(rows[3].speedup->value, 3);
  EXPECT_EQ(rows[4].speedup, std::nullopt);
}

TEST(Analyse, UsesNoTimeOfACaseThatIsNotOk) {
  for (const CaseStatus status :
       {CaseStatus::kFailed, CaseStatus::kSkipped, CaseStatus::kObserved}) {
    const Analysed data(
        {RunOf({Stopped(Timed("serial", At(1), 2), status, "why"),
                Timed("fast", At(1), 1)})});
    EXPECT_EQ(data.study().rows[0].median, std::nullopt);
    EXPECT_EQ(data.study().rows[1].speedup, std::nullopt);
  }
}

TEST(Analyse, RefusesTooManyAxes) {
  Params params;
  while (params.size() <= kMaxAxes) {
    params.emplace(std::to_string(params.size()), "x");
  }
  EXPECT_THAT(Analyse(NameSources({RunOf({Timed("serial", params, 1)})})),
              FailsWith("over the limit of 32"));
}

TEST(NameSources, AddsOnlyWhatTellsRunsApart) {
  const auto run = [](const char* card, const char* driver) {
    return streamlab::Run{.provenance = {{"card", card}, {"driver", driver}}};
  };
  const auto named = [](const char* name) {
    return Field(&Source::device, name);
  };
  EXPECT_THAT(
      NameSources({run("A", "1"), run("B", "1"), run("B", "2"), run("B", "2"),
                   run("", "")}),
      ElementsAre(named("A"), named("B, driver 1"),
                  named("B, driver 2 (run 3)"), named("B, driver 2 (run 4)"),
                  named("unknown device")));
}

TEST(Analyse, JudgesAPeerOnlyBeyondTheDrift) {
  Case peer = Timed("torch_eager", {}, 10);
  peer.labels["interleaved"] = "no";
  const auto verdict = [&](double repeat_ms) {
    auto run = RunOf({Timed("serial", {}, 11), peer});
    run.repeats = {Timed("serial", {}, 11), Timed("serial", {}, repeat_ms)};
    return Judge(*Analysed({run}).study().rows[1].speedup);
  };
  EXPECT_EQ(verdict(11.1), Verdict::kFaster);
  EXPECT_EQ(verdict(9.5), Verdict::kInconclusive);
}

}  // namespace
}  // namespace streamlab::analysis
