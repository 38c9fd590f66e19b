#include "analysis/figures/timelines.h"

#include <vector>

#include "analysis/judge/test_runs.h"
#include "common/testing/support.h"

namespace streamlab::analysis {
namespace {

using ::testing::DoubleEq;
using ::testing::ElementsAre;
using ::testing::Field;

struct Traced {
  const char* variant;
  int64_t point;
  double end_us;  // Of its one stored operation.
  double operations = 1;
};

// Where each panel's time axis ends, in microseconds.
std::vector<double> Ends(const std::vector<Traced>& cases) {
  auto run = RunOf({});
  for (const Traced& traced : cases) {
    run.cases.push_back(Timed(traced.variant, At(traced.point), 1));
    run.traces.push_back({run.cases.back().id,
                          {{"records", traced.operations}},
                          {{0, 0, "kernel", 0, traced.end_us}}});
  }
  const Analysed data({run});
  const Figure figure = TimelineFigure(data.study()).value();
  std::vector<double> ends;
  ends.reserve(figure.panels.size());
  for (const Panel& panel : figure.panels) {
    ends.push_back(panel.x.range.value().high);
  }
  return ends;
}

auto Are(double first, double second) {
  return ElementsAre(DoubleEq(first), DoubleEq(second));
}

TEST(TimelineFigure, HasALaneForEachStream) {
  auto run = RunOf({Timed("serial", At(1), 4)});
  run.traces = {{run.cases[0].id,
                 {{"overlap_fraction", 0.5}},
                 {{0, 0, "upload", 0, 30}, {1, 0, "kernel", 10, 40}}}};
  const Analysed data({run});
  const Panel panel = TimelineFigure(data.study()).value().panels.at(0);
  EXPECT_EQ(panel.title, "serial (overlap 50%, 4.00 ms untraced)");
  EXPECT_EQ(panel.y.ticks.at(1).second, "process 1, stream 0");
}

TEST(TimelineFigure, GivesNoOverlapForSeveralProcesses) {
  auto run = RunOf({Timed("serial", At(1), 4)});
  run.traces = {
      {run.cases[0].id,
       {{"overlap_fraction", 0.5}, {"idle_fraction", 0.1}, {"processes", 2}},
       {{0, 0, "kernel", 0, 30}, {1, 0, "kernel", 10, 40}}}};
  const Analysed data({run});
  EXPECT_EQ(TimelineFigure(data.study()).value().panels.at(0).title,
            "serial (idle 10%, 4.00 ms untraced)");
}

TEST(TimelineFigure, ShareAScaleUnlessTheirPointsAreFarApart) {
  EXPECT_THAT(Ends({{"serial", 1, 800}, {"fast", 1, 20}}), Are(800, 800));
  EXPECT_THAT(Ends({{"serial", 1, 80}, {"serial", 2, 20}}), Are(80, 80));
  EXPECT_THAT(Ends({{"serial", 1, 800}, {"serial", 2, 20}}), Are(800, 20));
}

TEST(TimelineFigure, StopWhereOneLacksItsLaterOperationsUnlessAllLackTheSame) {
  EXPECT_THAT(Ends({{"serial", 1, 80}, {"fast", 1, 40, 900}}), Are(40, 40));
  EXPECT_THAT(Ends({{"serial", 1, 80, 900}, {"fast", 1, 40, 900}}),
              Are(80, 80));
}

TEST(BlockTimelineFigure, StacksTheBlocksThatShareAnSm) {
  std::vector<Case> cases = {Timed("serial", At(1), 4),
                             Timed("fast", At(1), 2)};
  cases[0].blocks = cases[1].blocks = {
      {7, "A", 0, 4}, {7, "B", 1, 2}, {7, "B", 2, 3}, {9, "A", 0, 4}};
  const Analysed data({RunOf(cases, {.block_timelines = {"fast"}})});
  const Figure figure = BlockTimelineFigure(data.study()).value();
  ASSERT_EQ(figure.panels.size(), 1);
  using ::testing::Pair;
  EXPECT_THAT(figure.panels[0].y.ticks,
              ElementsAre(Pair(0, "SM 7"), Pair(1, ""), Pair(2, "SM 9")));
  EXPECT_THAT(figure.panels[0].series[1].marks,
              ElementsAre(Field(&Mark::y, 1), Field(&Mark::y, 1)));
}

}  // namespace
}  // namespace streamlab::analysis
