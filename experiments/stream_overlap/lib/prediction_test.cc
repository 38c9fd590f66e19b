#include "experiments/stream_overlap/lib/prediction.h"

#include <cstdint>
#include <vector>

#include "common/testing/support.h"

namespace streamlab {
namespace {

constexpr PipelineModel kMachine = {.fixed_ms = 0.5};

Case Chain(int64_t rounds, double ms) {
  return {.id = {"stream_overlap",
                 "calibration",
                 "bare",
                 {{"traffic", "chain"},
                  {"piece_kib", int64_t{1}},
                  {"pieces", int64_t{1}},
                  {"rounds", rounds}}},
          .samples_ms = {ms + kMachine.fixed_ms}};
}

TEST(Prediction, ScalesTheKernelBySizeAndRounds) {
  const std::vector<Case> calibration = {Chain(10, 2), Chain(30, 4)};
  EXPECT_THAT(PredictKernelMs({.count = 2 * kFloatsPerKib, .repeats = 50},
                              kMachine, calibration),
              Holds(testing::DoubleNear(12, 1e-9)));
  EXPECT_THAT(PredictKernelMs({.sincos = true}, kMachine, calibration),
              FailsWith("too few"));
}

TEST(Prediction, IsJudgedAgainstTheMeasuredMedian) {
  Case result = {.samples_ms = {1, 10, 99}};
  AddPrediction({.fixed_ms = 1}, {.kernel_ms = 8}, result);
  EXPECT_NEAR(*result.Metric("predicted_ms"), 9, 1e-9);
  EXPECT_NEAR(*result.Metric("model_error_fraction"), 0.1, 1e-9);
  EXPECT_NEAR(*result.Metric("formula_error_fraction"), 0.2, 1e-9);
}

}  // namespace
}  // namespace streamlab
