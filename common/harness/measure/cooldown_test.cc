#include "common/harness/measure/cooldown.h"

#include "common/testing/support.h"

namespace streamlab {
namespace {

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
