// How small must a model be before one core of the CPU trains it faster than
// the GPU does?

#include <algorithm>
#include <vector>

#include "common/harness/study.h"
#include "common/results/statistics.h"
#include "experiments/threads_vs_processes/trainees.h"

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
  Course course = {
      .cnn = {.channels = {3, 6 * wide, 16 * wide, 1}, .side = side},
      .steps = point.small() ? 2 : std::clamp(2000 / side / wide, 8, 100),
      .batches = 4,
      .proof = Proof::kLosses};
  if (point.exact()) course = course.OneStep();
  const auto per_step = [steps = course.steps](
                            const std::vector<Sample>& samples,
                            Metrics& metrics) {
    std::vector<double> times(samples.size());
    std::ranges::transform(samples, times.begin(), WallMs);
    metrics["step_ms"] = Median(times) / steps;
    metrics["steps"] = steps;
  };
  point.Add("gpu_graph", InTurn, course, Launching::kDirect)
      .AsGraph()
      .WithMetrics(per_step);
  point.Add("gpu", InTurn, course, Launching::kDirect).WithMetrics(per_step);
  point.Add("cpu", InTurn, course, Launching::kTunedCpu)
      .OnCpu()
      .WithMetrics(per_step);
  point.AddPeer("torch_cpu");
}

Presentation Present() {
  Presentation shown;
  shown.panels = {{.x = "side", .y = "step_ms"},
                  {.x = "width", .y = "step_ms", .where = "side=16"}};
  shown.columns = {"step_ms"};
  shown.finding = {
      "One core beats the GPU's graph {pays_until cpu side=*}.",
      "At side=8 a step takes {step_ms cpu side=8} on the core and {step_ms "
      "gpu_graph side=8} on the card.",
      "At side=224 it takes {step_ms cpu} and {step_ms gpu_graph}.",
      "PyTorch on the CPU, with its best number of threads, takes {step_ms "
      "torch_cpu} there."};
  shown.answers["Q2"] = {
      "The CPU wins only for a tiny model. With the images shrunk from their "
      "224 pixels a side, one core is faster {pays_until cpu side=*}."};
  return shown;
}

STREAMLAB_STUDY({
    .name = "tiny_models",
    .question = "Below what size does the CPU train a model faster?",
    .baseline = "gpu_graph",
    .axes = {{.name = "side", .min = 8, .max = 1024, .centre = 224},
             {.name = "width", .max = 4, .centre = 1}},
    .grids = {{Preset::kSmoke, {{"side", {8}}}},
              {Preset::kQuick, {{"side", {16, 32}}}},
              {Preset::kPaper, {{"side", {24, 64, 112, 224}}}},
              {Preset::kPaper, {{"side", {16}}, {"width", {2, 4}}}}},
    .define = Define,
    .verify_exactly = true,
    .presentation = Present(),
});

}  // namespace
}  // namespace streamlab
