#include "common/presentation/preset_check.h"

#include <string>
#include <vector>

#include "common/testing/support.h"

namespace streamlab {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

std::vector<std::string> Problems(const Presentation& shown) {
  const std::vector<CaseId> small = {{.variant = "a", .params = {{"n", 1}}}};
  const std::vector<CaseId> large = {{.variant = "a", .params = {{"n", 2}}},
                                     {.variant = "b", .params = {{"n", 2}}},
                                     {.variant = "b", .params = {{"n", 3}}}};
  return CheckAgainstPresets({"e", "s", "", {"n"}, shown}, {small, large},
                             {{"Q1"}});
}

TEST(PresetCheck, PassesWhatNamesOneCaseInEachPreset) {
  EXPECT_THAT(
      Problems({.panels = {{.x = "n", .y = "own"}},
                .finding = {"{if own a / time b n=3 <= 1} {best_speedup b} "
                            "{lead a b n=2} {max own}"},
                .answers = {{"Q1", {"{time a}"}}},
                .metric_info = {{"own", {}}}}),
      IsEmpty());
}

TEST(PresetCheck, NamesEachMistake) {
  const std::pair<Presentation, const char*> mistakes[] = {
      {{.finding = {"{time c}"}}, "unknown variant c; the study has a, b"},
      {{.finding = {"{time a m=1}"}}, "unknown axis m"},
      {{.finding = {"{time a n=3}"}}, "no preset has"},
      {{.finding = {"{time b}"}}, "2 cases"},
      {{.finding = {"{lead b a}"}}, "2 cases"},
      {{.finding = {"{if time b >= 1}"}}, "2 cases"},
      {{.finding = {"{if time a > 1}"}}, "a condition ends in"},
      {{.finding = {"{speedpu a}"}}, "speedpu is no function"},
      {{.finding = {"{time a"}}, "braces"},
      {{.finding = {"{max speedup}"}}, "speedup is not a metric"},
      {{.finding = {"{if verdict a <= 1}"}}, "verdict is not a number"},
      {{.answers = {{"Q9", {}}}}, "no question has the id Q9"},
      {{.pytorch_answers = {{"Q1", {"{time c}"}}}}, "unknown variant c"},
      {{.panels = {{.x = "n", .beside = "Q9"}}}, "no question has the id Q9"},
      {{.panels = {{.x = "n", .parts = {"own"}}}}, "not under [metrics]"},
      {{.headline = {{.where = "a", .against = "c"}}}, "unknown variant c"},
      {{.variant_words = {{"c", "three"}}}, "unknown variant c"},
      {{.figure = {.x = "m"}}, "unknown axis m"},
      {{.panels = {{.x = "n", .where = "a,c"}}}, "unknown variant c"},
      {{.columns = {"own"}}, "not under [metrics]"},
      {{.timelines = {"a n=9"}}, "no preset has"},
      {{.axis_info = {{"m", {}}}}, "unknown axis m"}};
  for (const auto& [shown, cause] : mistakes) {
    EXPECT_THAT(Problems(shown), ElementsAre(HasSubstr(cause)));
  }
}

}  // namespace
}  // namespace streamlab
