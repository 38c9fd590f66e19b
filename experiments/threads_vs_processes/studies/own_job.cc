// Several instances of the user's own job, from --job=FILE.py:NAME, share the
// card. Which way serves the most requests, and with how many instances?
//
// Each instance's output is checked against that of the job run alone.

#include <functional>
#include <vector>

#include "common/base/parallel.h"
#include "common/harness/study.h"
#include "common/results/statistics.h"
#include "experiments/threads_vs_processes/lib/peer_workers.h"
#include "experiments/threads_vs_processes/lib/serving_metrics.h"
#include "experiments/threads_vs_processes/lib/sharing_advice.h"

namespace streamlab {
namespace {

// Adds the rates, the latencies, and the use of the CPU and of the card's
// memory.
void AddJobMetrics(int instances, const std::vector<Sample>& samples,
                   Metrics& metrics) {
  AddServingMetrics("requests", instances,
                    static_cast<int>(metrics.at("requests")), samples, metrics);
  std::vector<double> cores;
  for (const Sample& sample : samples) {
    double cpu_ms = 0;
    for (const Timing& timing : sample) cpu_ms += timing.cpu_ms;
    cores.push_back(cpu_ms / WallMs(sample));
  }
  metrics["busy_cores"] = Median(cores);
  metrics["usable_cores"] = UsableCores();
  if (const auto all = metrics.extract("process_device_bytes")) {
    metrics["worker_device_bytes"] = all.mapped() / instances;
  }
}

// torch/torch_own_job.py has the variants.
void Define(Point& point) {
  const int instances = static_cast<int>(point.Int("instances"));
  const auto report = std::bind_front(AddJobMetrics, instances);
  const auto with_card = [&](Variant& variant) -> Variant& {
    return variant.WithMetrics(report);
  };
  const auto anywhere = [&](Variant& variant) -> Variant& {
    return with_card(point.card().is_present ? variant : variant.OnCpu());
  };
  point.SetPeerReference("alone");
  anywhere(point.AddPeer("serial"));
  with_card(point.AddPeer("streams"));
  anywhere(point.AddPeer("threads", WorkerKind::kThreads, instances));
  anywhere(point.AddPeer("processes", WorkerKind::kProcesses, instances))
      .WithWorkerTimeout(kPeerLoadingMs);
  with_card(point.AddPeer("mps", WorkerKind::kMpsClients, instances))
      .WithWorkerTimeout(kPeerLoadingMs);
  with_card(point.AddPeer("graphs"));
  anywhere(point.AddPeer("batched"));
  // With fewer, one slow sample can hide a large gain from the recommendation.
  point.TakeAtLeast(10);
}

STREAMLAB_STUDY({
    .name = "own_job",
    .baseline = "serial",
    // PyTorch has 32 streams to give out.
    .axes =
        {{.name = "instances", .max = 32, .smoke = {2}, .quick = {1, 2, 4, 8}},
         {.name = "batch", .max = 1'000'000, .quick = {1}}},
    .sweep = Sweep::kMap,
    .define = Define,
    .needs_job = true,
    .recommend = AdviseOnSharing,
});

}  // namespace
}  // namespace streamlab
