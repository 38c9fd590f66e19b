#include "common/harness/plan/plan.h"

#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/testing/support.h"

namespace streamlab {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::SizeIs;

absl::StatusOr<std::vector<std::string>> Plan(
    const std::vector<std::string>& arguments,
    Sweep sweep = Sweep::kOneAxisAtATime) {
  const Study study = {
      .name = "s",
      .baseline = "base",
      .axes = {{.name = "m", .choices = {"a", "b"}, .quick = {"a", "b"}},
               {.name = "n", .max = 100, .quick = {4, 1, 9}}},
      .sweep = sweep,
      .define = [](Point& point) {
        for (const char* name : {"one", "base", "two"}) {
          point.Add(name, [] { return Schedule(); });
        }
      }};
  ASSIGN_OR_RETURN(const std::vector<PlannedPoint> plan,
                   PlanStudy("e", study, ParseOptions(arguments).value()));
  std::vector<std::string> lines;
  lines.reserve(plan.size());
  for (const PlannedPoint& point : plan) {
    lines.push_back(absl::StrCat(ToString(point.params), " ",
                                 absl::StrJoin(point.variants, ",")));
  }
  return lines;
}

TEST(Plan, VariesOneAxisAtATimeUnlessItIsAMap) {
  EXPECT_THAT(Plan({"--filter=base"}),
              Holds(ElementsAre("m=a n=4 base", "m=a n=1 base", "m=a n=9 base",
                                "m=b n=4 base")));
  EXPECT_THAT(Plan({}, Sweep::kMap), Holds(SizeIs(6)));
}

TEST(Plan, CrossesTypedAxesAndKeepsTheBaseline) {
  EXPECT_THAT(Plan({"m=B,a", "n=1e2,2,100", "--filter=e/s/two"}),
              Holds(ElementsAre("m=b n=100 base,two", "m=b n=2 base,two",
                                "m=a n=100 base,two", "m=a n=2 base,two")));
}

TEST(Plan, RefusesBadValuesOnlyOfASelectedStudy) {
  EXPECT_THAT(Plan({"n=101"}),
              FailsWith("n=101: out of range; choose from 1 to 100"));
  EXPECT_THAT(Plan({"n=inf"}), FailsWith("out of range"));
  EXPECT_THAT(Plan({"n=1.5"}), FailsWith("not a whole number"));
  EXPECT_THAT(Plan({"n="}), FailsWith("not a whole number"));
  EXPECT_THAT(Plan({"n=1,024"}), FailsWith("n=1,024 is ambiguous"));
  EXPECT_THAT(Plan({"n=2,1,000,000"}), FailsWith("ambiguous"));
  EXPECT_THAT(Plan({"n=1,100", "m=a"}), Holds(SizeIs(2)));
  EXPECT_THAT(Plan({"m=c"}), FailsWith("choose from a, b"));
  EXPECT_THAT(Plan({"n=101", "--filter=other"}), Holds(IsEmpty()));
}

// "1,2,3" and so on.
std::string UpTo(int count) {
  std::string values = "1";
  for (int value = 2; value <= count; ++value) {
    absl::StrAppend(&values, ",", value);
  }
  return values;
}

absl::StatusOr<std::vector<PlannedPoint>> PlanOptionalAxes(
    const std::vector<std::string>& arguments, std::vector<Grid> grids = {}) {
  return PlanStudy("e",
                   {.name = "s",
                    .baseline = "base",
                    .axes = {{.name = "m", .max = 9999, .optional = true},
                             {.name = "n", .max = 9999, .optional = true}},
                    .grids = std::move(grids),
                    .define =
                        [](Point& point) {
                          if (point.Has("n") && point.Int("n") == 9999) {
                            return point.Refuse("too many");
                          }
                          if (!point.Has("n")) point.Notice("no\nn");
                          point.Add("base", [] { return Schedule(); });
                        }},
                   ParseOptions(arguments).value());
}

TEST(Plan, HasAnOptionalAxisOnlyIfItIsTyped) {
  const PlannedPoint untyped = PlanOptionalAxes({}).value().at(0);
  EXPECT_THAT(untyped.params, IsEmpty());
  EXPECT_THAT(untyped.notices, ElementsAre("no n"));
  EXPECT_EQ(ToString(PlanOptionalAxes({"n=2"}).value().at(0).params), "n=2");
}

TEST(Plan, PassesOnTheRefusalOfASelectedStudy) {
  EXPECT_THAT(PlanOptionalAxes({"n=9999"}),
              FailsWith("s can't have n=9999: too many"));
  EXPECT_THAT(PlanOptionalAxes({"n=9999", "--filter=other"}), Holds(IsEmpty()));
}

TEST(Plan, TakesManyPointsUpToALimit) {
  for (const std::vector<Grid>& grids : {std::vector<Grid>(), {Grid()}}) {
    EXPECT_THAT(PlanOptionalAxes({"m=" + UpTo(300), "n=" + UpTo(200)}, grids),
                Holds(SizeIs(60'000)));
    EXPECT_THAT(PlanOptionalAxes({"m=" + UpTo(6000), "n=" + UpTo(6000)}, grids),
                FailsWith("the limit of 250,000 points"));
  }
}

void DefineBase(Point& point) {
  point.Add("base", [] { return Schedule(); });
}

STREAMLAB_STUDY(
    {.name = "grids",
     .baseline = "base",
     .axes = {{.name = "kind", .choices = {"a", "b"}, .centre = "a"},
              {.name = "n", .max = 9, .centre = 4},
              {.name = "k", .max = 9}},
     .grids = {{Preset::kSmoke, {}},
               {Preset::kQuick, {{"n", {4, 5}}}},
               {Preset::kPaper, {{"kind", {"b"}}, {"n", {}}, {"k", {1}}}}},
     .calibrated_by = "scales",
     .define = DefineBase});

STREAMLAB_STUDY({.name = "scales", .baseline = "base", .define = DefineBase});

absl::StatusOr<std::string> PlanGrids(
    const std::vector<std::string>& arguments,
    const std::optional<Selection>& only = {}) {
  ASSIGN_OR_RETURN(const std::vector<PlannedStudy> plan,
                   PlanExperiment("e", ParseOptions(arguments).value(), only));
  std::string text;
  for (const auto& [study, calibration, points] : plan) {
    text += study.name;
    for (const PlannedPoint& point : points) {
      absl::StrAppend(&text, "(", ToString(point.params), ")");
    }
  }
  return text;
}

TEST(Plan, TakesTheGridsOfThePresetAfterTheirCalibration) {
  EXPECT_THAT(PlanGrids({"--preset=smoke", "--filter=grids"}),
              Holds("scales()grids(kind=a n=4)"));
  EXPECT_THAT(PlanGrids({"--preset=paper"}),
              Holds("scales()grids(kind=a n=4)(kind=a n=5)(k=1 kind=b)"));
  EXPECT_THAT(PlanGrids({"--filter=scales"}), Holds("scales()"));
}

TEST(Plan, ReplacesTypedNumbersAndPicksGridsByTypedTexts) {
  EXPECT_THAT(PlanGrids({"n=7", "--preset=paper"}),
              Holds("scales()grids(kind=a n=7)"));
  EXPECT_THAT(PlanGrids({"kind=b"}), Holds("scales()grids(k=1 kind=b)"));
  EXPECT_THAT(PlanGrids({"n=1", "k=2"}),
              FailsWith("no point of grids can have n=1 k=2"));
}

TEST(Plan, AStudyOfPeersRunsIfNamedAndKeepsItsBaselineFirst) {
  Study study = {.name = "s",
                 .baseline = "base",
                 .axes = {{.name = "m", .choices = {"a", "b"}}},
                 .grids = {{.values = {{"m", {"a"}}}},
                           {.values = {{"m", {"b"}}}, .on_request = true}},
                 .define = [](Point& point) {
                   for (const char* name : {"one", "base", "two"}) {
                     point.AddPeer(name);
                   }
                 }};
  Options options = ParseOptions({"--filter=two", "--preset=paper"}).value();
  EXPECT_THAT(PlanStudy("e", study, options), Holds(IsEmpty()));
  options.is_named = true;
  const std::vector<PlannedPoint> plan = PlanStudy("e", study, options).value();
  ASSERT_THAT(plan, SizeIs(1));
  EXPECT_THAT(plan[0].variants, ElementsAre("base", "two"));
  EXPECT_THAT(plan[0].peers, ElementsAre("base", "two"));

  options.axes["m"] = {"b"};
  EXPECT_EQ(ToString(PlanStudy("e", study, options)->at(0).params), "m=b");

  study.needs_job = true;
  EXPECT_THAT(PlanStudy("e", study, options), Holds(IsEmpty()));
  options.job_file = "job.py";
  EXPECT_THAT(PlanStudy("e", study, options), Holds(SizeIs(1)));
}

TEST(Plan, FindsAPapersCasesWhateverThePreset) {
  EXPECT_THAT(PlanGrids({"--preset=smoke"},
                        Selection{{"e/grids", {"base kind=b k=1"}}}),
              Holds("scales()grids(k=1 kind=b)"));
}

}  // namespace
}  // namespace streamlab
