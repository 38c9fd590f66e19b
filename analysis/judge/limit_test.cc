#include "analysis/judge/limit.h"

#include <map>
#include <string>
#include <utility>

#include "common/testing/support.h"

namespace streamlab::analysis {
namespace {

using diagnosis::Cause;
using Labels = std::map<std::string, std::string>;

// Of a case that takes 10 ms, on a card whose launches take 0.01 ms.
Cause Of(Metrics metrics, Labels labels = {}, Metrics traced = {}) {
  const TraceSummary trace = {.metrics = std::move(traced)};
  return FindLimit({.metrics = std::move(metrics), .labels = std::move(labels)},
                   10, &trace, 0.01);
}

TEST(FindLimit, BlamesAFloorOnlyIfBothItAndTheCaseAreNearTheBound) {
  const Labels bus = {{"floor", "bus"}};
  EXPECT_EQ(Of({{"floor_ms", 9}, {"ceiling_ms", 8}, {"issue_ms", 9}}, bus),
            Cause::kBus);
  EXPECT_EQ(Of({{"floor_ms", 9}, {"ceiling_ms", 8}}, {{"floor", "memory"}}),
            Cause::kMemoryBandwidth);
  EXPECT_EQ(Of({{"floor_ms", 9}, {"ceiling_ms", 2}}, bus), Cause::kUnknown);
  EXPECT_EQ(Of({{"floor_ms", 5}, {"ceiling_ms", 5}}, bus), Cause::kUnknown);
  EXPECT_EQ(Of({{"floor_ms", 9}}, bus), Cause::kUnknown);
}

TEST(FindLimit, TellsLaunchesFromTheHost) {
  EXPECT_EQ(Of({{"issue_ms", 8}}), Cause::kLaunches);
  EXPECT_EQ(Of({{"issue_ms", 6.995}}), Cause::kLaunches);
  EXPECT_EQ(Of({{"issue_ms", 8}, {"pageable_bytes", 1}}),
            Cause::kPageableCopies);
  EXPECT_EQ(Of({{"issue_ms", 8}}, {{"processor", "cpu"}}), Cause::kHostWork);
  EXPECT_EQ(Of({{"issue_ms", 6}, {"operations", 6000}}), Cause::kUnknown);
}

TEST(FindLimit, DoesNotBlameLaunchesForTheHostsOwnWork) {
  EXPECT_EQ(Of({{"issue_ms", 1}, {"host_ms", 7}}), Cause::kHostWork);
  EXPECT_EQ(Of({{"issue_ms", 7}, {"host_ms", 1}}), Cause::kLaunches);
  EXPECT_EQ(Of({{"issue_ms", 8}, {"operations", 100}}), Cause::kUnknown);
  EXPECT_EQ(Of({{"issue_ms", 8}, {"operations", 1000}}), Cause::kLaunches);
}

TEST(FindLimit, TakesTheLargestCategoryOfATrace) {
  const auto mostly = [](const char* category, Metrics metrics = {}) {
    return Of(std::move(metrics), {}, {{category, 9}, {"traced_bus_ms", 0}});
  };
  EXPECT_EQ(mostly("traced_full_kernels_ms"), Cause::kSmsFull);
  EXPECT_EQ(mostly("traced_other_kernels_ms"), Cause::kSmallKernels);
  EXPECT_EQ(mostly("traced_other_kernels_ms", {{"issue_ms", 9}}),
            Cause::kLaunches);
  EXPECT_EQ(mostly("traced_pageable_copies_ms"), Cause::kPageableCopies);
  EXPECT_EQ(mostly("traced_idle_syncs_ms"), Cause::kHiddenSyncs);
  EXPECT_EQ(mostly("traced_idle_launches_ms"), Cause::kLaunches);
}

TEST(FindLimit, UsesOnlyTheBusyTimeOfASummaryWithoutCategories) {
  const auto mostly = [](const char* fraction, Metrics metrics = {}) {
    return Of(std::move(metrics), {}, {{"span_ms", 10}, {fraction, 0.9}});
  };
  EXPECT_EQ(mostly("kernel_fraction"), Cause::kSmallKernels);
  EXPECT_EQ(mostly("copy_fraction"), Cause::kBus);
  EXPECT_EQ(mostly("copy_fraction", {{"pageable_bytes", 1}}),
            Cause::kPageableCopies);
  EXPECT_EQ(mostly("idle_fraction"), Cause::kUnknown);
}

TEST(FindLimit, UsesOnlyAWholeTrace) {
  Metrics traced = {{"traced_pinned_copies_ms", 9}, {"traced_bus_ms", 9}};
  EXPECT_EQ(Of({}, {}, traced), Cause::kBus);
  traced["dropped_records"] = 1;
  EXPECT_EQ(Of({}, {}, traced), Cause::kUnknown);
  EXPECT_EQ(FindLimit({}, 10, nullptr, 0), Cause::kUnknown);
}

TEST(FindLimit, HasTheCellsThatTheCsvFilesPromise) {
  const std::pair<Cause, const char*> cells[] = {
      {Cause::kLaunches, "launches"},
      {Cause::kSmsFull, "SMs full"},
      {Cause::kMemoryBandwidth, "memory bandwidth"},
      {Cause::kBus, "bus"},
      {Cause::kHostWork, "host"},
      {Cause::kPageableCopies, "host"},
      {Cause::kSmallKernels, "small kernels"},
      {Cause::kHiddenSyncs, "host waits"},
      {Cause::kUnknown, "unknown"}};
  for (const auto& [cause, cell] : cells) EXPECT_EQ(ToString(cause), cell);
}

TEST(CheckFloor, ExplainsAGapOnlyByMeasuredLaunches) {
  const auto gap = [](double floor, double launch_ms) {
    return CheckFloor({.metrics = {{"floor_ms", floor},
                                   {"ceiling_ms", 1},
                                   {"floor_operations", 6}}},
                      launch_ms);
  };
  EXPECT_EQ(gap(1.09, 0), FloorGap::kSmall);
  EXPECT_EQ(gap(1.5, 0.1), FloorGap::kLaunchLatency);
  EXPECT_EQ(gap(1.7, 0.1), FloorGap::kUnexplained);
  EXPECT_EQ(gap(1.11, 0), FloorGap::kUnexplained);
  EXPECT_EQ(CheckFloor({.metrics = {{"floor_ms", 1}}}, 1), std::nullopt);
}

}  // namespace
}  // namespace streamlab::analysis
