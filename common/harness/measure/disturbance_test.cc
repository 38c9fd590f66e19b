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

// How long `cooldown` waits for a card that stays throttled for `lasting`.
absl::Duration WaitOf(Cooldown& cooldown, absl::Duration lasting) {
  absl::Duration slept;
  cooldown.Wait([&] { return slept < lasting; },
                [&](absl::Duration step) { slept += step; });
  return slept;
}

TEST(Cooldown, WaitsForAsLongAsTheCardIsThrottled) {
  Cooldown cooldown;
  EXPECT_EQ(WaitOf(cooldown, absl::ZeroDuration()), absl::ZeroDuration());
  EXPECT_EQ(WaitOf(cooldown, absl::Seconds(1)), absl::Seconds(1));
  EXPECT_EQ(WaitOf(cooldown, absl::Seconds(2)), absl::Seconds(2));
}

TEST(Cooldown, WaitsOnlyOnceForACardThatIsAlwaysThrottled) {
  Cooldown cooldown;
  EXPECT_EQ(WaitOf(cooldown, absl::InfiniteDuration()), Cooldown::kMaxWait);
  EXPECT_EQ(WaitOf(cooldown, absl::InfiniteDuration()), absl::ZeroDuration());
}

TEST(Cooldown, WaitsAgainOnceTheCardHasBeenFree) {
  Cooldown cooldown;
  WaitOf(cooldown, absl::InfiniteDuration());
  WaitOf(cooldown, absl::ZeroDuration());
  EXPECT_EQ(WaitOf(cooldown, absl::Seconds(1)), absl::Seconds(1));
}

}  // namespace
}  // namespace streamlab
