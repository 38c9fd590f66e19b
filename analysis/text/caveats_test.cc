#include "analysis/text/caveats.h"

#include <string>

#include "analysis/judge/test_runs.h"
#include "common/testing/support.h"

namespace streamlab::analysis {
namespace {

TEST(CaveatAfter, CoversOnlyTheCasesOfSentencesThatAreShown) {
  Case sound = Timed("serial", At(1), 4);
  sound.samples_ms.assign(10, 4);
  Case weak = Timed("fast", At(1), 2);
  weak.labels["disturbed"] = "the card was throttled";
  const Analysed data({RunOf({sound, weak})});
  const auto after = [&](const std::string& text) {
    return CaveatAfter(data.study(), *data.study().runs[0].source, {text});
  };
  EXPECT_EQ(after("{time serial}."), "");
  EXPECT_EQ(after("{time fast} and {time absent}."), "");
  EXPECT_EQ(after("{if speedup fast >= 1} {time serial}."),
            " This rests on a disturbed case, and on as few as 9 samples.");
}

}  // namespace
}  // namespace streamlab::analysis
