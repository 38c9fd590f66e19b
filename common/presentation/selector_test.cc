#include "common/presentation/selector.h"

#include <string>

#include "common/testing/support.h"

namespace streamlab {
namespace {

bool Selects(const char* text, const Params& params) {
  return ParseSelector(text)->Matches({.variant = "serial", .params = params},
                                      {{"batch", 10}});
}

TEST(Selector, NeedsWholeNamesAndEqualNumbers) {
  EXPECT_TRUE(Selects("batch=1e3 fused,serial", {{"batch", 1000}, {"m", "a"}}));
  EXPECT_FALSE(Selects("serial batch=1", {{"batch", 10}}));
  EXPECT_FALSE(Selects("serial_graph", {{"batch", 10}}));
  EXPECT_FALSE(Selects("m=1e3", {{"m", "1000"}}));
}

TEST(Selector, HoldsOtherAxesAtTheCentreUnlessTheyAreFreed) {
  EXPECT_TRUE(Selects("serial", {{"batch", 10}}));
  EXPECT_TRUE(Selects("serial", {}));
  EXPECT_FALSE(Selects("serial", {{"batch", 1}}));
  EXPECT_TRUE(Selects("serial batch=*", {{"batch", 1}}));
  EXPECT_FALSE(Selects("serial batch=*", {}));
  EXPECT_TRUE(Selects("serial *", {{"batch", 1}}));
}

TEST(Selector, NamesWhatIsMalformed) {
  for (const char* text : {"a b", "a n=", "=1"}) {
    EXPECT_THAT(ParseSelector(text), FailsWith("is not AXIS=VALUE"));
  }
  EXPECT_THAT(ParseSelector("n=1 n=2"), FailsWith("two values"));
}

}  // namespace
}  // namespace streamlab
