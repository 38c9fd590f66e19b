#include "common/diagnosis/breakdown.h"

#include <initializer_list>
#include <optional>
#include <utility>

#include "common/diagnosis/test_timeline.h"
#include "common/testing/support.h"

namespace streamlab::diagnosis {
namespace {

using enum Part;

Breakdown WithParts(std::initializer_list<std::pair<Part, double>> parts) {
  Breakdown breakdown;
  for (const auto& [part, ms] : parts) breakdown[part] = ms;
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
  const Breakdown parts = BreakDown(timeline, MakeReplay(timeline, {1, 1, 1}));
  EXPECT_THAT(parts.parts_ms,
              ::testing::Pointwise(::testing::DoubleNear(0.03),
                                   WithParts({{kHostWork, 4},
                                              {kPageableCopies, 5},
                                              {kFullKernels, 1},
                                              {kOtherKernels, 2},
                                              {kPinnedCopies, 3}})
                                       .parts_ms));
  EXPECT_NEAR(parts.bus_ms, 6, 0.01);
}

TEST(Breakdown, SurvivesAsMetrics) {
  const Breakdown parts = WithParts({{kFullKernels, 1}, {kQueued, 2}});
  const Metrics metrics = ToMetrics(parts);
  EXPECT_EQ(metrics, (Metrics{{"traced_bus_ms", 0},
                              {"traced_full_kernels_ms", 1},
                              {"traced_idle_queued_ms", 2}}));
  EXPECT_EQ(BreakdownFrom(metrics).value_or(Breakdown()).parts_ms,
            parts.parts_ms);
  EXPECT_FALSE(BreakdownFrom({{"span_ms", 1}}));
}

TEST(FindLargestCause, DiscountsTheIdleTimeThatTracingAdded) {
  const Breakdown traced = WithParts({{kFullKernels, 6}, {kLaunches, 14}});
  EXPECT_EQ(FindLargestCause(traced, 20), Cause::kLaunches);
  EXPECT_EQ(FindLargestCause(traced, 8), Cause::kSmsFull);
  EXPECT_EQ(FindLargestCause(traced, 2), Cause::kUnknown);
}

TEST(FindLargestCause, NamesNoneThatTakesASmallPart) {
  const Breakdown even =
      WithParts({{kOtherKernels, 1}, {kHostWork, 1}, {kSyncs, 1}});
  EXPECT_EQ(FindLargestCause(even, 3), Cause::kUnknown);
  EXPECT_EQ(FindLargestCause(even, 4), Cause::kHiddenSyncs);
}

}  // namespace
}  // namespace streamlab::diagnosis
