#include "common/presentation/published_value.h"

#include <optional>
#include <string>
#include <utility>

#include "common/testing/support.h"

namespace streamlab {
namespace {

absl::StatusOr<PublishedValue> Theirs(const std::string& text,
                                      const std::string& ours = "speedup a") {
  return ReadPublishedValue({.theirs = text, .value = ours, .at_least = 0.5});
}

TEST(PublishedValue, IsReadInItsOrdinarySpellings) {
  for (const char* text :
       {"1.8",         "1.8x",          "1.8×",       "1.8 X",
        "×1.8",        "~1.8",          "≈ 1.8×",     "About 1.8",
        "approx. 1.8", "near 1.8",      "up to 1.8x", "Up to about 1.8",
        "1,8",         "1,80×",         "1.8 times",  "1.8-fold",
        "1.8x faster", "1.8× speed-up", " 1.8 ",      "1.8.",
        "+1.8",        "18e-1",         "1.8 ± 0.1",  "1.8 (Table 2)",
        "1.8\u00a0×"}) {
    const auto read = Theirs(text);
    ASSERT_OK(read) << text;
    EXPECT_EQ(read->ends, (Interval{1.8, 1.8})) << text;
  }
  for (const char* text :
       {"1.5 to 2", "1.5–2", "1.5-2x", "1.5× — 2×", "2 to 1.5", "1,5–2",
        "between 1.5 and 2", "From 1.5x to about 2x", "~1.5-2"}) {
    const auto read = Theirs(text);
    ASSERT_OK(read) << text;
    EXPECT_EQ(read->ends, (Interval{1.5, 2})) << text;
  }
  EXPECT_EQ(Theirs("-2 to -1")->ends, (Interval{-2, -1}));
}

TEST(PublishedValue, IsTurnedIntoOurUnit) {
  EXPECT_DOUBLE_EQ(Theirs("84%", "idle_fraction a")->ends->low, 0.84);
  EXPECT_DOUBLE_EQ(Theirs("70–90 percent", "idle_fraction a")->ends->low, 0.7);
  EXPECT_DOUBLE_EQ(Theirs("30 µs", "time a")->ends->low, 0.03);
  EXPECT_DOUBLE_EQ(Theirs("500 us to 2 ms", "p50_ms a")->ends->low, 0.5);
  EXPECT_DOUBLE_EQ(Theirs("0,790")->ends->low, 0.79);
  EXPECT_DOUBLE_EQ(Theirs("1,234.5")->ends->low, 1234.5);
}

TEST(PublishedValue, IsNoneForABoundOrAPhrase) {
  for (const auto& [text, has_number] : {std::pair("over 1", false),
                                         {"≥ 2×", false},
                                         {"2 or more", false},
                                         {"the ninth stalls", false},
                                         {"", false},
                                         {"1 to many", true},
                                         {"stream 9 stalls", true},
                                         {"2 ms", true},
                                         {"12 GB/s", true}}) {
    const auto read = Theirs(text);
    ASSERT_OK(read) << text;
    EXPECT_EQ(read->ends, std::nullopt) << text;
    EXPECT_EQ(read->has_unread_number, has_number) << text;
  }
}

TEST(PublishedValue, RefusesWhatIsMistypedOrAmbiguous) {
  for (const char* text :
       {"1.7.9", "1..8", "l.79", "1.79y", "1.79xx", "1. 79", "1.5 to",
        "1.5 ot 2", "abuot 1.8", "1.5 2", "1e999"}) {
    EXPECT_THAT(Theirs(text), FailsWith("is not a number")) << text;
  }
  EXPECT_THAT(Theirs("1,790"), FailsWith("may mean 1.790 or 1790"));
  EXPECT_THAT(Theirs("79%"), FailsWith("a share or a change"));
  EXPECT_THAT(Theirs("79% faster", "time a"), FailsWith("a share or a change"));
  EXPECT_THAT(Theirs("20%", "own_gain a"), FailsWith("a share or a change"));
  EXPECT_THAT(Theirs("2x slower"), FailsWith("its inverse"));
}

}  // namespace
}  // namespace streamlab
