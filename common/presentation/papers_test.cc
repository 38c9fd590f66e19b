#include "common/presentation/papers.h"

#include <string>

#include "common/testing/support.h"

namespace streamlab {
namespace {

using ::testing::ElementsAre;
using ::testing::Pair;

absl::StatusOr<Paper> WithRule(const std::string& rule) {
  return ReadPaper(ScratchDirectory().Write("doe.toml", R"(source = "A paper"
card = "X1"
[[claim]]
figure = "Fig. 1"
text = "The gain"
theirs = "2x"
study = "e/s"
value = "time serial n=1"
over = "time fast n=2"
)" + rule));
}

TEST(Paper, KnowsItsCasesAndItsRule) {
  const Paper paper = WithRule("at_least = 1.5\nat_most = 2").value();
  EXPECT_EQ(paper.name, "doe");
  EXPECT_THAT(paper.Cases(),
              ElementsAre(Pair("e/s", ElementsAre("serial n=1", "fast n=2"))));
  EXPECT_FALSE(paper.claims[0].Admits(1.49));
  EXPECT_TRUE(paper.claims[0].Admits(2));
  EXPECT_FALSE(paper.claims[0].Admits(2.01));
}

TEST(Paper, RefusesARuleThatCannotFailOrCannotHold) {
  EXPECT_THAT(WithRule(""), FailsWith("doe.toml:3: a claim needs a rule"));
  EXPECT_THAT(WithRule("at_least = 2\nat_most = 1"),
              FailsWith("no value can meet"));
  EXPECT_THAT(WithRule("at_least = nan"), FailsWith("no value can meet"));
  EXPECT_THAT(WithRule("at_leats = 2"), FailsWith("doe.toml:10: unknown key"));
}

TEST(Paper, RefusesAMistypedValueAtItsLine) {
  const auto with = [](const std::string& theirs, const std::string& value,
                       const std::string& study = "e/s") {
    return WithRule(
        "at_least = 1\n[[claim]]\nfigure = ''\ntext = ''\n"
        "at_least = 1\ntheirs = " +
        theirs + "\nvalue = '" + value + "'\nstudy = '" + study + "'");
  };
  EXPECT_EQ(with("1.79", "time  a").value().claims[1].Published(),
            (Interval{1.79, 1.79}));
  EXPECT_THAT(with("'1,790'", "time a"),
              FailsWith("doe.toml:15: \"1,790\" may mean"));
  EXPECT_THAT(with("2", "{time a}"), FailsWith("without braces"));
  EXPECT_THAT(with("2", "time a 1"), FailsWith("doe.toml:16"));
  EXPECT_THAT(with("2", ""), FailsWith("lacks a variant"));
  EXPECT_THAT(with("2", "best_speedup a"), FailsWith("of one case"));
  EXPECT_THAT(with("2", "time a", "s"), FailsWith("experiment/study"));
}

TEST(Paper, HasABandOnlyAroundAValueOrARange) {
  const auto band = [](const char* theirs) {
    return Claim{.theirs = theirs}.Band();
  };
  EXPECT_EQ(band("2x"), (Interval{1.6, 2.5}));
  EXPECT_EQ(band("about 2"), band("2"));
  EXPECT_EQ(band("2.5 to 11"), (Interval{2.5, 11}));
  for (const char* words : {"over 1", "it stalls", "1 to many", "nan", ""}) {
    EXPECT_EQ(band(words), std::nullopt) << words;
  }
}

TEST(Paper, ReadsASeriesAndAsksForItsCases) {
  const std::string head =
      "at_least = 1\n[[series]]\ntitle = 'T'\ny = 'y'\nstudy = 'e/t'\n";
  const Paper paper = WithRule(head +
                               "x = 'n'\nvalues = [{at = 4, theirs = 2, value "
                               "= 'time a n=4'}, {at = 8, theirs = 3}]")
                          .value();
  EXPECT_EQ(std::get<double>(paper.series.at(0).values.at(1).at), 8);
  EXPECT_THAT(paper.Cases().at("e/t"), ElementsAre("a n=4"));
  EXPECT_THAT(WithRule(head + "values = [{at = 'a', theirs = nan}]"),
              FailsWith("theirs must be from"));
  EXPECT_THAT(WithRule(head + "values = [{at = 4, theirs = 1}]"),
              FailsWith("doe.toml:15"));
  EXPECT_THAT(WithRule(head + "values = [{at = 'a'}]"), FailsWith("theirs"));
  EXPECT_THAT(WithRule(head + "values = [{at = 'a', theirs = 1, line = 'l'}]"),
              FailsWith("needs an x"));
  EXPECT_THAT(WithRule(head + "x = 'n'\nvalues = [{at = 1, theirs = 1, line = "
                              "'l'}, {at = 2, theirs = 1}]"),
              FailsWith("every value a line"));
}

TEST(Paper, ReadsATimelineAndAsksForItsCases) {
  const std::string head =
      "at_least = 1\n[[timeline]]\ntitle = 'T'\nstudy = 'e/t'\n";
  const Paper paper =
      WithRule(head + "of = 'blocks'\ncases = ['a n=4']").value();
  EXPECT_EQ(paper.timelines.at(0).kind, PublishedTimeline::Kind::kBlocks);
  EXPECT_THAT(paper.Cases().at("e/t"), ElementsAre("a n=4"));
  EXPECT_THAT(WithRule(head + "of = 'blocks'"), FailsWith("needs cases"));
  EXPECT_THAT(WithRule(head + "of = 'sms'\ncases = ['a']"),
              FailsWith("of must be"));
  EXPECT_THAT(WithRule(head + "of = 'curve'\ncases = ['a']"), FailsWith("y"));
}

TEST(Paper, AllThatShipAreSound) {
  EXPECT_THAT(ShippedPapers(), Holds(testing::Not(testing::IsEmpty())));
}

}  // namespace
}  // namespace streamlab
