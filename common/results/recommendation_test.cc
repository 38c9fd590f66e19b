#include "common/results/recommendation.h"

#include <string>
#include <vector>

#include "common/testing/support.h"

namespace streamlab {
namespace {

Case Steady(const std::string& variant, double ms) {
  return {.id = {.variant = variant},
          .baseline = "base",
          .samples_ms = std::vector(5, ms)};
}

std::string Chosen(const Case& base, const Case& other) {
  return Choose(GainsOverBaselines({&base, &other})).result->id.variant;
}

TEST(Recommendation, MoreEffortMustGainFivePercent) {
  EXPECT_EQ(Chosen(Steady("base", 104), Steady("other", 100)), "base");
  EXPECT_EQ(Chosen(Steady("base", 106), Steady("other", 100)), "other");
}

TEST(Recommendation, AGainMustOutlastItsIntervalAndTheNoise) {
  const Case base = Steady("base", 120);
  const Case other = Steady("other", 100);
  Case scattered = other;
  scattered.samples_ms = {100, 100, 100, 200, 200};
  EXPECT_EQ(Chosen(base, scattered), "base");
  Case apart = other;
  apart.labels["interleaved"] = "no";
  EXPECT_EQ(Chosen(base, apart), "base");
  Case drifting = base;
  drifting.control_ms = {140};
  EXPECT_EQ(Chosen(drifting, other), "base");
}

TEST(Recommendation, NeedsABaselineWithEnoughSamples) {
  Case base = Steady("base", 2);
  const Case other = Steady("other", 1);
  EXPECT_THAT(GainsOverBaselines({&other}), testing::IsEmpty());
  base.samples_ms.resize(3);
  EXPECT_THAT(GainsOverBaselines({&base, &other}), testing::IsEmpty());
}

}  // namespace
}  // namespace streamlab
