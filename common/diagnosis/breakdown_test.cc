#include "common/diagnosis/breakdown.h"

#include <initializer_list>
#include <optional>
#include <utility>

#include "common/diagnosis/test_timeline.h"
#include "common/testing/support.h"

namespace streamlab::diagnosis {
namespace {

using enum Category;

Breakdown WithCategories(
    std::initializer_list<std::pair<Category, double>> categories) {
  Breakdown breakdown;
  for (const auto& [category, ms] : categories) breakdown[category] = ms;
  return breakdown;
}

TEST(BreakDown, CountsACopyOnlyWhereNoKernelHidesIt) {
  const Timeline timeline = TestProgram::Trace([](TestProgram& p) {
    p.Work(4000);
    p.Upload(1, 20'000'000, /*pageable=*/true);
    p.Kernel(1, 1000, 1);
    p.Kernel(1, 2000, 0.5F);
    p.Download(2, 120'000'000);
  });
  const Breakdown categories =
      BreakDown(timeline, MakeHistory(timeline, {1, 1, 1}));
  EXPECT_THAT(categories.categories_ms,
              ::testing::Pointwise(::testing::DoubleNear(0.03),
                                   WithCategories({{kHostWork, 4},
                                                   {kPageableCopies, 5},
                                                   {kFullKernels, 1},
                                                   {kOtherKernels, 2},
                                                   {kPinnedCopies, 3}})
                                       .categories_ms));
  EXPECT_NEAR(categories.bus_ms, 6, 0.01);
}

TEST(Breakdown, SurvivesAsMetrics) {
  const Breakdown categories =
      WithCategories({{kFullKernels, 1}, {kQueued, 2}});
  const Metrics metrics = ToMetrics(categories);
  EXPECT_EQ(metrics, (Metrics{{"traced_bus_ms", 0},
                              {"traced_full_kernels_ms", 1},
                              {"traced_idle_queued_ms", 2}}));
  EXPECT_EQ(BreakdownFrom(metrics).value_or(Breakdown()).categories_ms,
            categories.categories_ms);
  EXPECT_FALSE(BreakdownFrom({{"span_ms", 1}}));
}

TEST(FindLargestCause, DiscountsTheIdleTimeThatTracingAdded) {
  const Breakdown traced = WithCategories({{kFullKernels, 6}, {kLaunches, 14}});
  EXPECT_EQ(FindLargestCause(traced, 20), Cause::kLaunches);
  EXPECT_EQ(FindLargestCause(traced, 8), Cause::kSmsFull);
  EXPECT_EQ(FindLargestCause(traced, 2), Cause::kUnknown);
}

TEST(FindLargestCause, NamesNoneThatTakesASmallShare) {
  const Breakdown even =
      WithCategories({{kOtherKernels, 1}, {kHostWork, 1}, {kSyncs, 1}});
  EXPECT_EQ(FindLargestCause(even, 3), Cause::kUnknown);
  EXPECT_EQ(FindLargestCause(even, 4), Cause::kHiddenSyncs);
}

}  // namespace
}  // namespace streamlab::diagnosis
