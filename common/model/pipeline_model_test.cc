#include "common/model/pipeline_model.h"

#include <algorithm>
#include <cstdint>
#include <random>

#include "common/model/test_calibration.h"
#include "common/testing/support.h"

namespace streamlab {
namespace {

// The simulator holds lengths as floats.
constexpr double kRounding = 1e-6;

constexpr TransferCost kFree = {0, 1};
constexpr PipelineModel kIdeal = {kFree, kFree, kFree};

PipelineJob RandomJob(std::mt19937& random) {
  std::uniform_real_distribution<double> size(0, 1e7);
  const auto chunks = static_cast<int64_t>(1 + random() % 40);
  return {size(random), size(random), size(random), chunks, chunks};
}

TEST(PipelineModel, IsTheFormulaOnAMachineWithNoOverheads) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 300; ++trial) {
    const PipelineJob job = RandomJob(random);
    EXPECT_NEAR(kIdeal.PredictMs(job) / kIdeal.FormulaMs(job), 1, kRounding);
  }
}

TEST(PipelineModel, OverlapsNothingAtDepthOneAndNeverBeatsTheFormula) {
  const PipelineModel& m = kTestMachine;
  std::mt19937 random(2);
  for (int trial = 0; trial < 300; ++trial) {
    PipelineJob job = RandomJob(random);
    job.kernel_ms *= 1e-7;
    EXPECT_GE(m.PredictMs(job), m.FormulaMs(job));
    job.depth = 1;
    const auto n = static_cast<double>(job.chunks);
    EXPECT_NEAR(m.PredictMs(job),
                m.fixed_ms + job.kernel_ms + (3 * n - 1) * m.handoff_ms +
                    n * (m.upload.Ms(job.up_bytes / n) +
                         m.download.Ms(job.down_bytes / n)),
                kRounding);
  }
}

TEST(PipelineModel, SlowsBothCopiesWhileTheyShareTheBus) {
  // One chunk goes up alone, one each way at half speed, and one down alone.
  EXPECT_NEAR((PipelineModel{kFree, kFree, {0, 2}}.PredictMs({2, 2, 0, 2, 2})),
              4, kRounding);
}

TEST(PipelineModel, RunsQueuedKernelsInTurnWithNoGap) {
  const PipelineModel model = {kFree, kFree, kFree, 0, /*handoff_ms=*/0.5};
  // Only the first upload, the last download and their handoffs show.
  EXPECT_NEAR(model.PredictMs({4, 4, 40, 4, 4}), 43, kRounding);
}

TEST(PipelineModel, HandsOverWhileTheHostStillIssues) {
  const PipelineModel model = {kFree, kFree, kFree, 1, /*handoff_ms=*/2};
  // The first kernel is issued at 4, and the last download waits 2.
  EXPECT_NEAR(model.PredictMs({0, 0, 40, 4, 4, /*breadth_first=*/true}), 46,
              1e-5);
}

TEST(PipelineModel, WaitsForASlowHostInTheOrderOfIssue) {
  const PipelineModel slow_host = {kFree, kFree, kFree, /*issue_ms=*/1};
  EXPECT_NEAR(slow_host.PredictMs({0, 0, 40, 4, 4}), 41, kRounding);
  EXPECT_NEAR(slow_host.PredictMs({0, 0, 40, 4, 4, /*breadth_first=*/true}), 44,
              kRounding);
}

}  // namespace
}  // namespace streamlab
