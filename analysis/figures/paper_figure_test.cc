#include "analysis/figures/paper_figure.h"

#include <vector>

#include "analysis/judge/test_runs.h"
#include "common/testing/support.h"

namespace streamlab::analysis {
namespace {

TEST(PaperFigure, PutsOursBesideTheirsInTheirUnit) {
  const Analysed data(
      {RunOf({Timed("serial", At(1), 4), Timed("fast", At(1), 2)})});
  Paper paper = {.name = "doe",
                 .claims = {{"Fig. 1", "Gain", "3 to 5", "e/s",
                             "speedup fast n=1", "", 1.8}}};
  const Panel claim = PaperFigure(paper, data.studies()).value().panels.at(0);
  EXPECT_EQ(claim.series.at(0).marks.at(0).interval, (Interval{3, 5}));
  EXPECT_EQ(claim.series.at(1).marks.at(0).x, 2);

  paper.series = {{.x = "n",
                   .study = "e/s",
                   .scale = 1000,
                   .values = {{1.0, 7, "time fast n=1"}, {2.0, 9}}}};
  const Figure figure = PaperFigure(paper, data.studies()).value();
  EXPECT_EQ(figure.stem, "papers.doe");
  EXPECT_THAT(figure.panels.at(0).series.at(0).marks, testing::SizeIs(2));
  EXPECT_THAT(figure.panels.at(0).series.at(1).marks,
              testing::ElementsAre(testing::Field(&Mark::y, 2000)));

  paper.claims[0].value = "speedup fast n=2";
  EXPECT_FALSE(PaperFigure(paper, data.studies()));
}

TEST(PaperFigure, NamesAnOverloadedValueInPlaceOfItsBar) {
  const Analysed data(
      {RunOf({Timed("serial", At(1), 4), Starved(Timed("slow", At(1), 50))})});
  const Paper paper = {
      .claims = {{"", "", "", "e/s", "time slow"}},
      .series = {{.study = "e/s", .values = {{"contended", 7, "time slow"}}}}};
  const Panel panel = PaperFigure(paper, data.studies()).value().panels[0];
  EXPECT_THAT(panel.series,
              testing::ElementsAre(testing::Field(&Series::name, "theirs")));
  EXPECT_EQ(panel.note, "Ours is overloaded: contended");
}

TEST(PaperFigure, GivesEachSideAPanelOfTheNamedLines) {
  const Analysed data(
      {RunOf({Timed("serial", At(1), 4), Timed("fast", At(1), 2)})});
  const Paper paper = {
      .claims = {{"", "", "", "e/s", "speedup fast n=1"}},
      .series = {{.x = "n",
                  .study = "e/s",
                  .values = {{1.0, 7, "time fast n=1", "", "a"},
                             {1.0, {}, "time serial n=1", "", "b"}}}}};
  const Figure figure = PaperFigure(paper, data.studies()).value();
  ASSERT_EQ(figure.panels.size(), 2);
  EXPECT_EQ(figure.columns, 2);
  const Panel& theirs = figure.panels[0];
  const Panel& ours = figure.panels[1];
  EXPECT_EQ(theirs.series.size(), 1);
  EXPECT_EQ(ours.series.at(1).marks.at(0).y, 4);
  EXPECT_EQ(ours.series[0].style, theirs.series.at(0).style);
  EXPECT_EQ(ours.y.range, theirs.y.range);
}

TEST(PaperFigure, DrawsTheTimelinesThatARunHasBeforeTheClaims) {
  using Kind = PublishedTimeline::Kind;
  Case fast = Timed("fast", At(1), 2);
  fast.blocks = {{7, "A", 0, 4}};
  fast.curve = {{0, 0}, {2, 1}};
  const Analysed data({RunOf({Timed("serial", At(1), 4), fast})});
  Paper paper = {.claims = {{"Claim", "", "2", "e/s", "speedup fast n=1"}}};
  for (const Kind kind : {Kind::kStreams, Kind::kBlocks, Kind::kCurve}) {
    paper.timelines.push_back({"Fig. 2", "e/s", {"fast n=1"}, kind});
  }
  const auto is = [](Panel::Kind kind) {
    return testing::Field(&Panel::kind, kind);
  };
  EXPECT_THAT(
      PaperFigure(paper, data.studies()).value().panels,
      testing::ElementsAre(is(Panel::Kind::kTimeline), is(Panel::Kind::kLines),
                           is(Panel::Kind::kBars)));
}

}  // namespace
}  // namespace streamlab::analysis
