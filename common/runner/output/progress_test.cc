#include "common/runner/output/progress.h"

#include <algorithm>
#include <sstream>
#include <string>

#include "common/testing/support.h"

namespace streamlab {
namespace {

std::string Shown(Progress::Style style) {
  std::ostringstream log;
  {
    Progress progress(log, style);
    progress.Step("a", "one");
    progress.Step("a", "two");
    progress.Note("note");
    progress.Step("b", "three");
  }
  return log.str();
}

TEST(Progress, HasALineForEachStepOrStage) {
  EXPECT_EQ(Shown(Progress::Style::kEveryStep), "one\ntwo\nnote\nthree\n");
  EXPECT_EQ(Shown(Progress::Style::kEveryStage),
            "Running a\nnote\nRunning b\n");
}

TEST(Progress, LeavesOnlyItsNotesOnATerminal) {
  const std::string shown = Shown(Progress::Style::kOneLine);
  EXPECT_EQ(std::ranges::count(shown, '\n'), 1);
  EXPECT_THAT(shown, testing::HasSubstr("\r\033[Knote\n"));
  EXPECT_THAT(shown, testing::EndsWith("\r\033[K"));
}

TEST(Progress, GivesTheTimeLeftDuringALongStep) {
  std::ostringstream log;
  Progress progress(log, Progress::Style::kEveryStep);
  progress.Step("a", "one", /*left_ms=*/0, /*now_ms=*/0);
  for (const double now_ms : {5e3, 11e3, 12e3, 200e3}) {
    progress.Estimate(/*left_ms=*/250e3 - now_ms, now_ms);
  }
  EXPECT_EQ(log.str(), "one\none (about 4 min left)\none (about 50 s left)\n");
}

}  // namespace
}  // namespace streamlab
