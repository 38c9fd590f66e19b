#include "analysis/commands/advise/advice.h"

#include <cmath>
#include <random>
#include <string>

#include "analysis/judge/test_runs.h"
#include "common/model/test_calibration.h"
#include "common/testing/support.h"

namespace streamlab::analysis {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

absl::StatusOr<std::string> AdviceFor(const PipelineJob& job,
                                      double budget_bytes = HUGE_VAL) {
  return Advise({"X1", RunOf(TestCalibration())}, job, {budget_bytes});
}

TEST(Advice, FitsTheBudgetAndLosesToNoOtherSetting) {
  std::mt19937 random(1);
  const auto size = [&] {
    return std::round(
        std::pow(10, std::uniform_real_distribution(4.0, 9.0)(random)));
  };
  for (int trial = 0; trial < 20; ++trial) {
    PipelineJob job = {size(), size(), size() * 1e-8};
    const double budget = (job.up_bytes + job.down_bytes) /
                          static_cast<double>(1 + random() % 30);
    const PipelineJob best = BestSetting(kTestMachine, job, {budget}).value();
    EXPECT_LE(DeviceBytes(best), budget);
    for (job.chunks = 1; job.chunks <= 256; job.chunks *= 2) {
      for (job.depth = 1; job.depth <= 4 && DeviceBytes(job) <= budget;
           ++job.depth) {
        EXPECT_LE(kTestMachine.PredictMs(best),
                  1.01 * kTestMachine.PredictMs(job));
      }
    }
  }
}

TEST(Advice, IsLabelledAndSaysHowToCheckIt) {
  EXPECT_THAT(
      AdviceFor({4e7, 4e7, 8}),
      Holds(AllOf(
          HasSubstr("A prediction, not a measurement"),
          HasSubstr(
              "up_bytes=40000000 down_bytes=40000000 kernel_us=8000 chunks="),
          Not(HasSubstr("warning")))));
  EXPECT_THAT(AdviceFor({4e8, 0, 4000}),
              Holds(AllOf(HasSubstr("at 1/4 of its size"),
                          HasSubstr("kernel_us=1000000 "))));
}

TEST(Advice, NamesTheLimit) {
  EXPECT_THAT(AdviceFor({4e8, 4e8, 1}), Holds(HasSubstr("  the bus\n")));
  EXPECT_THAT(AdviceFor({4e8, 4e8, 100}), Holds(HasSubstr("  the kernel\n")));
  EXPECT_THAT(AdviceFor({4e8, 4e8, 8}, 5e5),
              Holds(HasSubstr("  the memory budget")));
  EXPECT_THAT(AdviceFor({1000, 1000, 0.001}),
              Holds(AllOf(HasSubstr("  launches"), HasSubstr("speed-up  1.00x"),
                          HasSubstr("outside the calibrated range"))));
}

TEST(Advice, RefusesWhatItCannotAnswer) {
  EXPECT_THAT(AdviceFor({4e8, 4e8, 8}, 1000),
              FailsWith("budget of 1.00 kB is too small"));
  EXPECT_THAT(Advise({"X1", RunOf({Timed("serial", At(1), 1)})}, {1, 1, 1}, {}),
              FailsWith("--filter=calibration"));
}

}  // namespace
}  // namespace streamlab::analysis
