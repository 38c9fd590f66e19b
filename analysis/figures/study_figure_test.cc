#include "analysis/figures/study_figure.h"

#include <set>
#include <string>
#include <vector>

#include "analysis/figures/answer_figure.h"
#include "analysis/figures/curves.h"
#include "analysis/figures/panels.h"
#include "analysis/judge/test_runs.h"
#include "common/testing/support.h"

namespace streamlab::analysis {
namespace {

using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::HasSubstr;

// Two variants at each point. "fast" takes half as long, and both share a
// floor.
std::vector<Case> Pairs(const std::vector<Params>& points) {
  std::vector<Case> cases;
  for (const Params& point : points) {
    cases.push_back(
        Timed("serial", point, 4, {{"floor_ms", 1}, {"frames_per_s", 10}}));
    cases.push_back(
        Timed("fast", point, 2, {{"floor_ms", 1}, {"frames_per_s", 20}}));
  }
  return cases;
}

Params Cell(int64_t n, const ParamValue& m) { return {{"n", n}, {"m", m}}; }

Figure FigureOf(const std::vector<streamlab::Run>& runs) {
  const Analysed data(runs);
  std::vector<std::string> warnings;
  return StudyFigure(data.study(), ChooseStyles(data.studies()), warnings)
      .value();
}

auto Named(const char* name) { return Field(&Series::name, name); }

TEST(StudyFigure, DrawsANumericAxisAsLinesWithTheFloor) {
  const Figure figure = FigureOf({RunOf(Pairs({At(1), At(4), At(16)}))});
  ASSERT_EQ(figure.panels.size(), 2);
  const Panel& time = figure.panels[0];
  EXPECT_TRUE(time.x.log);
  EXPECT_EQ(time.y.label, "median time (ms)");
  ASSERT_THAT(time.series,
              ElementsAre(Named("serial"), Named("fast"), Named("floor")));
  EXPECT_TRUE(time.series[1].marks[2].interval);
  EXPECT_EQ(time.series[2].marks[2].y, 1);
  EXPECT_EQ(figure.panels[1].series[1].marks[2].y, 2);
}

TEST(StudyFigure, JoinsNoPointsThatAreOverADecadeApart) {
  const Figure figure =
      FigureOf({RunOf(Pairs({At(1), At(10), At(101), At(200)}))});
  for (const Series& series : figure.panels.at(0).series) {
    EXPECT_TRUE(series.marks.at(1).joined);
    EXPECT_FALSE(series.marks.at(2).joined);
  }
}

TEST(StudyFigure, GivesEachTextAndCardAPanel) {
  const std::vector<Case> cases = Pairs(
      {Cell(1, "a"), Cell(2, "a"), Cell(3, "a"), Cell(1, "b"), Cell(2, "b")});
  const Figure figure =
      FigureOf({RunOf(cases, {.figure = {"n", "frames_per_s"}}),
                RunOf(cases, {}, "X2")});
  EXPECT_EQ(figure.panels.at(0).y.label, "frames/s");
  EXPECT_EQ(figure.panels.at(0).title, "m: a, X1");
  EXPECT_EQ(figure.panels.at(1).title, "m: a, X2");
  EXPECT_EQ(figure.panels.at(2).title, "m: b, X1");
}

TEST(StudyFigure, DrawsOneQuantityAgainstAnotherOnEqualAxes) {
  const Figure figure = FigureOf(
      {RunOf(Pairs({At(1), At(2)}),
             {.panels = {{.x = "n", .y = "floor_ms", .against = "time"}}})});
  const Panel& panel = figure.panels.at(0);
  EXPECT_EQ(panel.kind, Panel::Kind::kScatter);
  ASSERT_THAT(panel.series, ElementsAre(Named("serial"), Named("fast")));
  EXPECT_EQ(panel.series[1].marks.at(1).x, 2);
  EXPECT_EQ(panel.series[1].marks.at(1).y, 1);
  ASSERT_TRUE(panel.x.range && panel.y.range);
  EXPECT_EQ(panel.x.range.value().low, panel.y.range.value().low);
  EXPECT_EQ(panel.x.range.value().high, panel.y.range.value().high);
}

TEST(StudyFigure, NamesItsSeriesInWordsWithTheirLanguageAndItsBaseline) {
  const Presentation shown = {
      .variant_words = {{"serial", "one stream"}, {"fast", "two streams"}}};
  std::vector<Case> cases = Pairs({At(1), At(4), At(16)});
  const Figure alike = FigureOf({RunOf(cases, shown)});
  EXPECT_EQ(alike.heading, "Every case is in C++. Baseline: one stream.");
  EXPECT_THAT(
      alike.panels.at(0).series,
      ElementsAre(Named("one stream"), Named("two streams"), Named("floor")));

  for (Case& result : cases) {
    if (result.id.variant == "fast") result = InPyTorch(result);
  }
  const Figure mixed = FigureOf({RunOf(cases, shown)});
  EXPECT_EQ(mixed.heading, "Baseline: one stream (C++).");
  EXPECT_THAT(
      mixed.panels.at(1).series,
      ElementsAre(Named("one stream (C++)"), Named("two streams (PyTorch)")));
}

TEST(StudyFigure, LabelsLonePointsAndDrawsALineForABaselineWithNoPlace) {
  const Figure figure = FigureOf(
      {RunOf({Timed("serial", {}, 1, {{"p99_ms", 2}}),
              Timed("fast", {}, 1, {{"p99_ms", 3}, {"kept_fraction", 0.5}})},
             {.panels = {{.y = "p99_ms", .against = "kept_fraction"}}})});
  const Panel& panel = figure.panels.at(0);
  EXPECT_EQ(panel.level.value_or(Mark()).text, "serial");
  EXPECT_EQ(panel.level.value_or(Mark()).y, 2);
  ASSERT_THAT(panel.series, ElementsAre(Named("")));
  EXPECT_THAT(panel.series[0].marks, ElementsAre(Field(&Mark::text, "fast")));
}

TEST(StudyFigure, GivesEachPartOfACasesTimeABar) {
  const Figure figure =
      FigureOf({RunOf({Timed("serial", {}, 9, {{"work_ms", 2}, {"copy_ms", 7}}),
                       Timed("fast", {}, 3, {{"copy_ms", 3}})},
                      {.panels = {{.parts = {"work_ms", "copy_ms"}}},
                       .metric_info = {{"work_ms", {"work", "ms"}},
                                       {"copy_ms", {"copy", "ms"}}}})});
  const Panel& panel = figure.panels.at(0);
  ASSERT_THAT(panel.series, ElementsAre(Named("work"), Named("copy")));
  EXPECT_THAT(panel.series[0].marks, ElementsAre(Field(&Mark::x, 2)));
  EXPECT_THAT(panel.series[1].marks,
              ElementsAre(Field(&Mark::x, 7), Field(&Mark::x, 3)));
}

TEST(AnswerFigure, HasOnlyTheQuestionsPanelsFromTheRunThatAnswers) {
  const Presentation shown = {
      .panels = {{.title = "other", .where = "n=1"},
                 {.title = "chosen", .where = "n=2", .beside = "Q"}},
      .answers = {{"Q", {"{time fast n=2}."}}, {"R", {"{time fast n=1}."}}}};
  const Analysed data({RunOf(Pairs({At(1)}), shown),
                       RunOf(Pairs({At(1), At(2)}), shown, "X2")});
  const auto beside = [&](const char* question) {
    std::vector<std::string> warnings;
    return AnswerFigure(question, AnswersTo(question, data.studies(), warnings),
                        data.studies(), ChooseStyles(data.studies()));
  };
  const Figure figure = beside("Q").value_or(Figure());
  ASSERT_THAT(
      figure.panels,
      ElementsAre(Field(&Panel::title, "chosen. Baseline: serial (C++).")));
  EXPECT_EQ(figure.panels[0].y.ticks.at(1).second, "fast (C++)");
  EXPECT_EQ(figure.caption, "From e/s on X2.");
  EXPECT_FALSE(beside("R"));
}

TEST(StudyFigure, ChoosesByTheShapeOfTheSweep) {
  const auto kind = [](const std::vector<Params>& points) {
    return FigureOf({RunOf(Pairs(points))}).panels[0].kind;
  };
  EXPECT_EQ(kind({At(1)}), Panel::Kind::kBars);
  EXPECT_EQ(kind({Cell(1, "a"), Cell(1, "b")}), Panel::Kind::kBars);
  EXPECT_EQ(kind({At(1), Cell(2, "b")}), Panel::Kind::kBars);
  EXPECT_EQ(kind({Cell(1, 0.5), Cell(1, 1e300)}), Panel::Kind::kBars);
  EXPECT_EQ(kind({At(1), At(2)}), Panel::Kind::kBars);
  EXPECT_EQ(kind({At(1), At(2), At(100)}), Panel::Kind::kBars);
  EXPECT_EQ(kind({Cell(1, 0.5), Cell(2, 0.5), Cell(3, 0.5), Cell(1, 1.5)}),
            Panel::Kind::kLines);
  EXPECT_EQ(kind({Cell(1, 0.5), Cell(2, 0.5), Cell(1, 1.5), Cell(2, 1.5)}),
            Panel::Kind::kHeat);
}

TEST(StudyFigure, ThinsAHugeSweepAndSaysSo) {
  std::vector<Params> points(500);
  for (int n = 0; n < 500; ++n) points[n] = At(n);
  const Figure figure = FigureOf({RunOf(Pairs(points))});
  EXPECT_EQ(figure.panels[0].series[0].marks.size(), kMaxPointsPerLine);
  EXPECT_EQ(figure.panels[0].series[0].marks.back().x, 499);
  EXPECT_THAT(figure.caption, HasSubstr("Only some of the cases fit"));
}

TEST(ChooseStyles, KeepsTheVariantsOfEachStudyApart) {
  std::vector<StudyResults> studies(4);
  for (int i = 0; i < 24; ++i) {
    studies[i % 4].variants.push_back(std::to_string(i));
  }
  for (StudyResults& study : studies) study.variants.push_back("serial");
  const Palette palette = ChooseStyles(studies);
  for (const StudyResults& study : studies) {
    std::set<std::string> colours;
    for (const std::string& variant : study.variants) {
      colours.insert(palette.at(variant).colour);
    }
    EXPECT_EQ(colours.size(), study.variants.size());
  }
}

TEST(FigurePlan, DrawsTheDeclaredPanelsThroughTheCentre) {
  const Figure figure =
      FigureOf({RunOf(Pairs({Cell(1, 5),
                             Cell(2, 5),
                             Cell(1, 6),
                             Cell(2, 6),
                             Cell(1, 7),
                             {{"k", 1}}}),
                      {.panels = {{.title = "along n", .x = "n"},
                                  {.x = "n", .where = "m=7"},
                                  {.x = "m", .y = "speedup", .rows = "n"}},
                       .centre = Cell(1, 5)})});
  ASSERT_EQ(figure.panels.size(), 2) << "one point is no line";
  EXPECT_EQ(figure.panels[0].title, "along n");
  EXPECT_EQ(figure.panels[0].series[0].marks.size(), 2);
  EXPECT_EQ(figure.panels[1].kind, Panel::Kind::kHeat);
  EXPECT_EQ(figure.panels[1].series[0].marks.size(), 5);
}

TEST(FigurePlan, KeepsTwoRunsSideBySideWhereOneLacksAPanel) {
  const Presentation shown = {.panels = {{.title = "a", .where = "n=1"},
                                         {.title = "b", .where = "n=2"}}};
  const Figure figure = FigureOf({RunOf(Pairs({At(1), At(2)}), shown),
                                  RunOf(Pairs({At(2)}), shown, "X2")});
  EXPECT_THAT(figure.panels, ElementsAre(Field(&Panel::title, "b, X1"),
                                         Field(&Panel::title, "b, X2"),
                                         Field(&Panel::title, "a, X1")));
  EXPECT_EQ(figure.columns, 2);
}

TEST(FigurePlan, PutsAHeatMapsSparseTextsLast) {
  std::vector<Params> points = {{{"m", "a"}, {"n", "a"}}};
  for (const char* m : {"b", "c"}) {
    for (const char* n : {"b", "c"}) points.push_back({{"m", m}, {"n", n}});
  }
  const Figure figure =
      FigureOf({RunOf(Pairs(points), {.panels = {{.x = "n", .rows = "m"}}})});
  EXPECT_EQ(figure.panels.at(0).x.ticks.back().second, "a");
  EXPECT_EQ(figure.panels.at(0).y.ticks.back().second, "a");
}

TEST(CurveFigure, DrawsTheChosenCasesInReadableUnits) {
  Case growing = Timed("serial", At(1), 9);
  growing.curve = {{0, 0}, {2, 8e6}, {9, 1e6}};
  Case other = Timed("serial", At(2), 9);
  other.curve = {{0, 5}};
  const Analysed data(
      {RunOf({growing, other, Timed("flat", At(1), 9)},
             {.curves = {{.y = "reserved_bytes", .where = "n=1"},
                         {.where = "bogus=1"}}})});
  std::vector<std::string> warnings;
  const Figure figure =
      CurveFigure(data.study(), ChooseStyles(data.studies()), warnings).value();
  EXPECT_THAT(warnings, testing::SizeIs(1));
  EXPECT_EQ(figure.panels.at(0).y.label, "reserved (MB)");
  ASSERT_THAT(figure.panels[0].series, testing::SizeIs(1));
  std::vector<std::pair<double, double>> points;
  for (const Mark& mark : figure.panels[0].series[0].marks) {
    points.emplace_back(mark.x, mark.y);
  }
  EXPECT_EQ(points, (decltype(points){{0, 0}, {2, 8}, {9, 8}, {9, 1}}));
}

TEST(OverloadedCase, IsNamedUnderItsPanelAndHasNoMark) {
  std::vector<Case> cases = Pairs({At(1), At(2), At(3)});
  cases.back() = Starved(cases.back());
  cases.push_back(Starved(Timed("slow", At(1), 50)));
  const Figure figure = FigureOf({RunOf(cases)});
  const Panel& panel = figure.panels.at(0);
  EXPECT_EQ(panel.note, "Overloaded: slow; fast (n: 3)");
  EXPECT_EQ(panel.series.at(1).marks.size(), 2);
  EXPECT_THAT(figure.caption, HasSubstr("never drained"));
  EXPECT_EQ(FigureOf({RunOf({cases.back()})}).panels.at(0).note,
            "Overloaded: slow");
}

}  // namespace
}  // namespace streamlab::analysis
