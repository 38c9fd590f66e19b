#include "experiments/threads_vs_processes/lib/training_metrics.h"

#include "common/testing/support.h"

namespace streamlab {
namespace {

TEST(TrainingMetrics, CountWorkersFromTheFirstStart) {
  Metrics metrics = {{"startup_ms", 300}, {"worker_device_bytes", 7}};
  AddTrainingMetrics(2, 50, Finishes::kAtOnce,
                     {{{.start_ms = 100, .issued_ms = 3, .total_ms = 10},
                       {.start_ms = 102, .issued_ms = 4, .total_ms = 18}}},
                     metrics);
  EXPECT_EQ(metrics["steps_per_s"], 5000);
  EXPECT_EQ(metrics["fairness"], 0.5);
  EXPECT_EQ(metrics["unsynchronised_ms"], 6);
  EXPECT_EQ(metrics["with_startup_ms"], 320);
  EXPECT_EQ(metrics["worker_device_bytes"], 7);
}

TEST(TrainingMetrics, FindEachModelsFinishAmongOneThreadsWaits) {
  const Timing thread = {.total_ms = 8, .host_waits_ms = {1, 2, 6, 8}};
  for (const auto& [finishes, fairness] : {std::pair(Finishes::kInTurn, 0.25),
                                           std::pair(Finishes::kAtTheEnd, 0.75),
                                           std::pair(Finishes::kAtOnce, 1.0)}) {
    Metrics metrics = {{"peak_device_bytes", 10}};
    AddTrainingMetrics(2, 1, finishes, {{thread}}, metrics);
    EXPECT_EQ(metrics["fairness"], fairness);
    EXPECT_EQ(metrics["worker_device_bytes"], 5);
  }
}

TEST(TrainingMetrics, GiveAPeerItsStartUpAndEachWorkersMemory) {
  Metrics metrics = {{"startup_ms", 300}, {"process_device_bytes", 14}};
  AddPeerTrainingMetrics(2, 50, {{{.issued_ms = 3, .total_ms = 20}}}, metrics);
  EXPECT_EQ(metrics, (Metrics{{"startup_ms", 300},
                              {"steps_per_s", 5000},
                              {"unsynchronised_ms", 3},
                              {"with_startup_ms", 320},
                              {"worker_device_bytes", 7}}));
}

}  // namespace
}  // namespace streamlab
