#include "experiments/threads_vs_processes/lib/slices.h"

#include "common/harness/define/definition.h"
#include "common/testing/support.h"

namespace streamlab {
namespace {

// Runs for 2 ms out of every `period_us`, from half way through its first
// slice.
Timing Sliced(int64_t period_us, int workers) {
  Progress progress = {};
  for (int64_t us = 1000; us < 40'000; us += 10) {
    if (us % period_us <= 2000) progress.Stamp(1000 * us, 50'000);
  }
  PlainJob job = [&](PlainRun& run) { ReportSlices(progress, workers, run); };
  return RunPlainJob(job).value();
}

TEST(Slices, GiveTheLengthOfASliceAndOfASwitch) {
  Timing timing = Sliced(6300, 3);
  EXPECT_EQ(timing.metrics["pauses"], 6);
  EXPECT_NEAR(timing.metrics["slice_ms"], 2, 1e-9);
  EXPECT_NEAR(timing.metrics["switch_ms"], 0.1, 1e-9);
  EXPECT_NEAR(timing.curve.back().second, 13, 1e-9);
}

TEST(Slices, WorkThatNeverPausesIsOneSlice) {
  Timing timing = Sliced(2000, 2);
  EXPECT_EQ(timing.metrics["pauses"], 0);
  EXPECT_NEAR(timing.metrics["slice_ms"], 38.99, 1e-9);
  EXPECT_FALSE(timing.metrics.contains("switch_ms"));
}

}  // namespace
}  // namespace streamlab
