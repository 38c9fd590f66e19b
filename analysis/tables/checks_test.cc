#include "analysis/tables/checks.h"

#include <vector>

#include "analysis/judge/test_runs.h"
#include "common/testing/support.h"

namespace streamlab::analysis {
namespace {

using ::testing::_;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::StartsWith;

TEST(ControlTable, CountsVerdictsAndNamesTheWorst) {
  std::vector<Case> cases = {Timed("serial", At(1), 1),
                             Timed("serial", At(2), 1)};
  cases[0].control_ms = cases[0].samples_ms;
  cases[1].control_ms = Timed("serial", {}, 2).samples_ms;
  const Analysed data({RunOf(cases)});
  EXPECT_THAT(
      ControlTable(data.studies()).lines.at(0).cells,
      ElementsAre("e/s", "1", "0", "0", "1", StartsWith("0.500x"), "n=2"));
}

TEST(CheckFloors, FlagsEachSlowFloorOnce) {
  const auto floor = [](double ms) {
    return Metrics{
        {"floor_ms", ms}, {"ceiling_ms", 0.1}, {"floor_operations", 6}};
  };
  const Analysed data({RunOf({Timed("serial", At(1), 1, floor(0.15)),
                              Timed("fast", At(1), 1, floor(0.15)),
                              Timed("serial", At(2), 1, floor(0.105)),
                              Timed("serial", At(3), 1, floor(0.3))})});
  const FloorReport report = CheckFloors(data.study());
  EXPECT_THAT(report.summary, HasSubstr("2 of 3 floors"));
  ASSERT_EQ(report.flagged.lines.size(), 2);
  EXPECT_THAT(report.flagged.lines[0].cells,
              ElementsAre("n=1", "serial and 1 more", "150 us", "100 us",
                          "1.50x", "launch latency"));
  EXPECT_THAT(report.flagged.lines[1].cells,
              ElementsAre("n=3", "serial", _, _, "3.00x", "unexplained"));
}

}  // namespace
}  // namespace streamlab::analysis
