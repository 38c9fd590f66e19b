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

TEST(Paper, AllThatShipAreSound) {
  EXPECT_THAT(ShippedPapers(), Holds(testing::Not(testing::IsEmpty())));
}

}  // namespace
}  // namespace streamlab
