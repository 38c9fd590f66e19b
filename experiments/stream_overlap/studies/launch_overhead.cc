// A step is a chain of short kernels, so that launching them is most of the
// work. What does a launch cost, and what does a graph save?

#include <cmath>
#include <cstdint>
#include <functional>

#include "Eigen/Core"
#include "absl/status/status.h"
#include "common/harness/study.h"
#include "common/results/statistics.h"
#include "experiments/stream_overlap/lib/short_scale.h"

namespace streamlab {
namespace {

struct Chain {
  int64_t count = 0;
  int64_t kernels = 0;
  double host_delay_ms = 0;  // Before each call that launches something.
};

enum class Ordering { kHostWaits, kStreamOrder, kDependentLaunch };

Kernel ShortScale(Range input, Range output, bool dependent) {
  using Array = Eigen::Map<Eigen::ArrayXf>;
  return {.name = "short_scale",
          .reads = {input},
          .writes = {output},
          .launch =
              [=](const KernelArguments& a, cudaStream_t stream) {
                LaunchShortScale(a.reads[0], a.writes[0], input.count,
                                 dependent, stream);
              },
          .reference =
              [=](const KernelArguments& a) {
                Array(a.writes[0], input.count) =
                    kShortScaleFactor * Array(a.reads[0], input.count);
              }};
}

// Each kernel works on the last one's result, so one that ran early would show.
Schedule OneStep(const Chain& chain, Ordering ordering) {
  Schedule s;
  const Range input = s.Input("input", Space::kDevice, chain.count);
  const Range output = s.Output("output", Space::kDevice, chain.count);
  const StreamId stream = s.AddStream();
  for (int64_t i = 0; i < chain.kernels; ++i) {
    if (chain.host_delay_ms > 0) s.Pause(chain.host_delay_ms);
    s.Launch(stream, ShortScale(i == 0 ? input : output, output,
                                ordering == Ordering::kDependentLaunch));
    if (ordering == Ordering::kHostWaits || i + 1 == chain.kernels) {
      s.HostWait(stream);
    }
  }
  return s;
}

absl::Status DependentLaunch() {
  if (HasDependentLaunch()) return absl::OkStatus();
  return absl::UnimplementedError(
      "programmatic dependent launch needs a card and a build of compute "
      "capability 9.0 or later");
}

// A graph that is no faster than the baseline never pays for itself.
void AddCosts(int64_t kernels, const Outcome& outcome) {
  const Case* baseline = outcome.Find("sync_each_step");
  for (Case* result : outcome.cases) {
    const double ms = Median(result->samples_ms);
    result->metrics["per_kernel_ms"] = ms / static_cast<double>(kernels);
    const std::optional<double> build_ms = result->Metric("graph_build_ms");
    if (!build_ms || baseline == nullptr) continue;
    if (const double saved_ms = Median(baseline->samples_ms) - ms;
        saved_ms > 0) {
      result->metrics["replays_to_repay"] = std::ceil(*build_ms / saved_ms);
    }
  }
}

void Define(Point& point) {
  const Chain chain = {
      .count = point.small() ? 1003 : 500'000,
      .kernels = point.Int("kernels"),
      .host_delay_ms = static_cast<double>(point.Int("host_delay_us")) / 1e3};
  point.Add("sync_each_step", OneStep, chain, Ordering::kStreamOrder);
  point.Add("sync_each_kernel", OneStep, chain, Ordering::kHostWaits);
  point.Add("graph", OneStep, chain, Ordering::kStreamOrder).AsGraph();
  point.Add("dependent_launch", OneStep, chain, Ordering::kDependentLaunch)
      .Needs(DependentLaunch);
  point.Add("dependent_graph", OneStep, chain, Ordering::kDependentLaunch)
      .AsGraph()
      .Needs(DependentLaunch);
  point.AfterTiming(std::bind_front(AddCosts, chain.kernels));
}

STREAMLAB_STUDY({
    .name = "launch_overhead",
    .baseline = "sync_each_step",
    // More than 400 multiplications would overflow.
    .axes = {{.name = "kernels", .max = 400, .centre = 20},
             {.name = "host_delay_us", .min = 0, .max = 10'000, .centre = 0}},
    .grids = {{Preset::kSmoke, {}},
              {Preset::kQuick, {{"host_delay_us", {10}}}},
              {Preset::kPaper, {{"host_delay_us", {2, 5, 20}}}},
              {Preset::kPaper, {{"kernels", {2, 5, 100, 400}}}}},
    .define = Define,
});

}  // namespace
}  // namespace streamlab
