#include "common/harness/measure/disturbance.h"

#include "common/testing/support.h"

namespace streamlab {
namespace {

TEST(Disturbance, LeavesAQuietPointAlone) {
  Disturbance seen;
  seen.NoteThrottling({});
  seen.NoteOthers(0);
  seen.NoteOthers(std::nullopt);
  Case result;
  seen.Mark(result);
  EXPECT_EQ(result, Case());
}

TEST(Disturbance, RemembersWhatHasPassed) {
  Disturbance seen;
  seen.NoteOthers(2);
  seen.NoteThrottling({"its power cap"});
  seen.NoteThrottling({"heat", "its power cap"});
  seen.NoteThrottling({});
  seen.NoteOthers(0);
  Case timed;
  Case skipped = {.status = CaseStatus::kSkipped};
  seen.Mark(timed);
  seen.Mark(skipped);
  EXPECT_EQ(timed.labels["disturbed"],
            "the card was throttled by heat and its power cap; 2 other "
            "processes had the card open");
  EXPECT_THAT(skipped.labels, testing::IsEmpty());
}

}  // namespace
}  // namespace streamlab
