#include "common/harness/select/selection.h"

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

absl::StatusOr<std::vector<std::string>> Select(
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
  ASSIGN_OR_RETURN(const std::vector<SelectedPoint> selection,
                   SelectPoints("e", study, ParseOptions(arguments).value()));
  std::vector<std::string> lines;
  lines.reserve(selection.size());
  for (const SelectedPoint& point : selection) {
    lines.push_back(absl::StrCat(ToString(point.params), " ",
                                 absl::StrJoin(point.variants, ",")));
  }
  return lines;
}

TEST(Selecting, VariesOneAxisAtATimeUnlessItIsAMap) {
  EXPECT_THAT(Select({"--filter=base"}),
              Holds(ElementsAre("m=a n=4 base", "m=a n=1 base", "m=a n=9 base",
                                "m=b n=4 base")));
  EXPECT_THAT(Select({}, Sweep::kMap), Holds(SizeIs(6)));
}

TEST(Selecting, CrossesTypedAxesAndKeepsTheBaseline) {
  EXPECT_THAT(Select({"m=B,a", "n=1e2,2,100", "--filter=e/s/two"}),
              Holds(ElementsAre("m=b n=100 base,two", "m=b n=2 base,two",
                                "m=a n=100 base,two", "m=a n=2 base,two")));
}

TEST(Selecting, RefusesBadValuesOnlyOfASelectedStudy) {
  EXPECT_THAT(Select({"n=101"}),
              FailsWith("n=101: out of range; choose from 1 to 100"));
  EXPECT_THAT(Select({"n=inf"}), FailsWith("out of range"));
  EXPECT_THAT(Select({"n=1.5"}), FailsWith("not a whole number"));
  EXPECT_THAT(Select({"n="}), FailsWith("not a whole number"));
  EXPECT_THAT(Select({"n=1,024"}), FailsWith("n=1,024 is ambiguous"));
  EXPECT_THAT(Select({"n=2,1,000,000"}), FailsWith("ambiguous"));
  EXPECT_THAT(Select({"n=1,100", "m=a"}), Holds(SizeIs(2)));
  EXPECT_THAT(Select({"m=c"}), FailsWith("choose from a, b"));
  EXPECT_THAT(Select({"n=101", "--filter=other"}), Holds(IsEmpty()));
}

// "1,2,3" and so on.
std::string UpTo(int count) {
  std::string values = "1";
  for (int value = 2; value <= count; ++value) {
    absl::StrAppend(&values, ",", value);
  }
  return values;
}

absl::StatusOr<std::vector<SelectedPoint>> SelectOptionalAxes(
    const std::vector<std::string>& arguments, std::vector<Grid> grids = {}) {
  return SelectPoints("e",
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

TEST(Selecting, HasAnOptionalAxisOnlyIfItIsTyped) {
  const SelectedPoint untyped = SelectOptionalAxes({}).value().at(0);
  EXPECT_THAT(untyped.params, IsEmpty());
  EXPECT_THAT(untyped.notices, ElementsAre("no n"));
  EXPECT_EQ(ToString(SelectOptionalAxes({"n=2"}).value().at(0).params), "n=2");
}

TEST(Selecting, PassesOnTheRefusalOfASelectedStudy) {
  EXPECT_THAT(SelectOptionalAxes({"n=9999"}),
              FailsWith("s can't have n=9999: too many"));
  EXPECT_THAT(SelectOptionalAxes({"n=9999", "--filter=other"}),
              Holds(IsEmpty()));
}

TEST(Selecting, TakesManyPointsUpToALimit) {
  for (const std::vector<Grid>& grids : {std::vector<Grid>(), {Grid()}}) {
    EXPECT_THAT(SelectOptionalAxes({"m=" + UpTo(300), "n=" + UpTo(200)}, grids),
                Holds(SizeIs(60'000)));
    EXPECT_THAT(
        SelectOptionalAxes({"m=" + UpTo(6000), "n=" + UpTo(6000)}, grids),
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

absl::StatusOr<std::string> SelectGrids(
    const std::vector<std::string>& arguments,
    const std::optional<Selection>& only = {}) {
  ASSIGN_OR_RETURN(const std::vector<SelectedStudy> selection,
                   SelectStudies("e", ParseOptions(arguments).value(), only));
  std::string text;
  for (const auto& [study, calibration, points] : selection) {
    text += study.name;
    for (const SelectedPoint& point : points) {
      absl::StrAppend(&text, "(", ToString(point.params), ")");
    }
  }
  return text;
}

TEST(Selecting, TakesTheGridsOfThePresetAfterTheirCalibration) {
  EXPECT_THAT(SelectGrids({"--preset=smoke", "--filter=grids"}),
              Holds("scales()grids(kind=a n=4)"));
  EXPECT_THAT(SelectGrids({"--preset=paper"}),
              Holds("scales()grids(kind=a n=4)(kind=a n=5)(k=1 kind=b)"));
  EXPECT_THAT(SelectGrids({"--filter=scales"}), Holds("scales()"));
}

TEST(Selecting, ReplacesTypedNumbersAndPicksGridsByTypedTexts) {
  EXPECT_THAT(SelectGrids({"n=7", "--preset=paper"}),
              Holds("scales()grids(kind=a n=7)"));
  EXPECT_THAT(SelectGrids({"kind=b"}), Holds("scales()grids(k=1 kind=b)"));
  EXPECT_THAT(SelectGrids({"n=1", "k=2"}),
              FailsWith("no point of grids can have n=1 k=2"));
}

TEST(Selecting, AStudyOfPeersRunsIfNamedAndKeepsItsBaselineFirst) {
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
  EXPECT_THAT(SelectPoints("e", study, options), Holds(IsEmpty()));
  options.is_named = true;
  const std::vector<SelectedPoint> selection =
      SelectPoints("e", study, options).value();
  ASSERT_THAT(selection, SizeIs(1));
  EXPECT_THAT(selection[0].variants, ElementsAre("base", "two"));
  EXPECT_THAT(selection[0].peers, ElementsAre("base", "two"));

  options.axes["m"] = {"b"};
  EXPECT_EQ(ToString(SelectPoints("e", study, options)->at(0).params), "m=b");

  study.needs_job = true;
  EXPECT_THAT(SelectPoints("e", study, options), Holds(IsEmpty()));
  options.job_file = "job.py";
  EXPECT_THAT(SelectPoints("e", study, options), Holds(SizeIs(1)));
}

TEST(Selecting, FindsAPapersCasesWhateverThePreset) {
  EXPECT_THAT(SelectGrids({"--preset=smoke"},
                          Selection{{"e/grids", {"base kind=b k=1"}}}),
              Holds("scales()grids(k=1 kind=b)"));
}

}  // namespace
}  // namespace streamlab
