// How small must a model be before one core of the CPU trains it faster than
// the GPU does?

#include <algorithm>
#include <vector>

#include "common/harness/study.h"
#include "common/results/statistics.h"
#include "experiments/threads_vs_processes/lib/training_job.h"

namespace streamlab {
namespace {

void Define(Point& point) {
  if (point.Int("side") % 8 != 0) {
    return point.Refuse("three pools need a side that is a multiple of 8");
  }
  const int side = point.small() ? 8 : static_cast<int>(point.Int("side"));
  const int wide = point.small() ? 1 : static_cast<int>(point.Int("width"));
  // The reference takes long over large images, and small ones need many steps
  // to hide the start.
  TrainingJob job = {
      .cnn = {.channels = {3, 6 * wide, 16 * wide, 1}, .side = side},
      .steps = point.small() ? 2 : std::clamp(2000 / side / wide, 8, 100),
      .batches = 4,
      .verification = Verification::kLosses};
  if (point.exact()) job = job.OneStep();
  const auto per_step = [steps = job.steps](const std::vector<Sample>& samples,
                                            Metrics& metrics) {
    std::vector<double> times(samples.size());
    std::ranges::transform(samples, times.begin(), WallMs);
    metrics["step_ms"] = Median(times) / steps;
    metrics["steps"] = steps;
  };
  point.Add("gpu_graph", InTurn, job, Launching::kDirect)
      .AsGraph()
      .WithMetrics(per_step);
  point.Add("gpu", InTurn, job, Launching::kDirect).WithMetrics(per_step);
  point.Add("cpu", InTurn, job, Launching::kTunedCpu)
      .OnCpu()
      .WithMetrics(per_step);
  point.AddPeer("torch_cpu");
}

STREAMLAB_STUDY({
    .name = "tiny_models",
    .baseline = "gpu_graph",
    .axes = {{.name = "side", .min = 8, .max = 1024, .centre = 224},
             {.name = "width", .max = 4, .centre = 1}},
    .grids = {{Preset::kSmoke, {{"side", {8}}}},
              {Preset::kQuick, {{"side", {16, 32}}}},
              {Preset::kPaper, {{"side", {24, 64, 112, 224}}}},
              {Preset::kPaper, {{"side", {16}}, {"width", {2, 4}}}}},
    .define = Define,
    .verify_exactly = true,
});

}  // namespace
}  // namespace streamlab
