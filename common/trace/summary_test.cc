#include "common/trace/summary.h"

#include <cstdint>

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace streamlab {
namespace {

// In microseconds: an upload 0-40, a kernel 30-50 that fills the card, one
// 50-60 that follows it at once, and a download 80-100 in another process.
Trace Example() {
  constexpr int64_t kStart = 1'700'000'000'000'000'000;
  using enum DeviceOperation::Kind;
  Trace trace = {.dropped = 3};
  trace.processes.resize(3);
  trace.processes[0].operations = {
      {{kStart + 80'000, kStart + 100'000}, 0, 0, 7, 0, 0, kDownload}};
  trace.processes[2].operations = {
      {{kStart, kStart + 40'000}, 0, 0, 7, 0, 0, kUpload},
      {{kStart + 30'000, kStart + 50'000}, 0, 0, 9, 0, 1, kKernel},
      {{kStart + 50'000, kStart + 60'000}, 0, 0, 9, 0, 0, kKernel}};
  return trace;
}

TEST(Summarize, SharesOutTheSpan) {
  const Metrics metrics = Summarize({}, Example(), false).metrics;
  const Metrics expected = {{"span_ms", 0.1},
                            {"overlap_fraction", 0.1},
                            {"idle_fraction", 0.2},
                            {"idle_gaps", 1},
                            {"longest_idle_ms", 0.02},
                            {"kernel_fraction", 0.3},
                            {"copy_fraction", 0.6},
                            {"full_fraction", 0.2},
                            {"records", 4},
                            {"dropped_records", 3},
                            {"processes", 2},
                            {"traced_full_kernels_ms", 0.02},
                            {"traced_other_kernels_ms", 0.01},
                            {"traced_pinned_copies_ms", 0.05},
                            {"traced_idle_launches_ms", 0.02},
                            {"traced_bus_ms", 0.06}};
  ASSERT_EQ(metrics.size(), expected.size());
  for (const auto& [name, value] : expected) {
    EXPECT_NEAR(metrics.at(name), value, 1e-12) << name;
  }
}

TEST(Summarize, NumbersLanesInOrderOfUse) {
  EXPECT_THAT(Summarize({}, Example(), true).timeline,
              testing::ElementsAre(Span{0, 0, "upload", 0, 40},
                                   Span{0, 1, "kernel", 30, 50},
                                   Span{0, 1, "kernel", 50, 60},
                                   Span{1, 0, "download", 80, 100}));
  EXPECT_EQ(Summarize({}, {}, true).metrics.at("records"), 0);
}

}  // namespace
}  // namespace streamlab
