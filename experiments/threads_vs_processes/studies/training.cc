// Several small CNNs are really trained on one GPU, in every way that there is
// to share it. Is any faster than one after another?

#include <functional>
#include <string>
#include <vector>

#include "common/cuda/device.h"
#include "common/cuda/partitions.h"
#include "common/harness/study.h"
#include "experiments/threads_vs_processes/lib/peer_workers.h"
#include "experiments/threads_vs_processes/lib/training_job.h"
#include "experiments/threads_vs_processes/lib/training_metrics.h"

namespace streamlab {
namespace {

// One thread gives each model a stream, and takes a step of each in turn.
Schedule OnStreams(const TrainingJob& job, Launching launching,
                   bool partitioned) {
  Schedule s;
  const std::vector<StreamId> streams = s.AddStreams(job.models);
  if (partitioned) s.PartitionSms();
  const TrainingBuffers buffers(s, job, 0, job.models);
  std::vector<ModelGroup> models;
  for (int i = 0; i < job.models; ++i) {
    models.push_back(buffers.Take(i, 1, launching));
    models[i].Start(s, streams[i]);
  }
  for (int step = 0; step < job.steps; ++step) {
    for (int i = 0; i < job.models; ++i) models[i].Step(s, streams[i]);
  }
  for (int i = 0; i < job.models; ++i) models[i].Finish(s, streams[i]);
  for (const StreamId stream : streams) s.HostWait(stream);
  return s;
}

TrainingJob JobAt(const Point& point) {
  TrainingJob job = {
      .cnn = {.side = point.small() ? 8 : 224},
      .models = static_cast<int>(point.Int("models")),
      .steps = point.small() ? 2 : static_cast<int>(point.Int("steps")),
      .generated = point.Text("input") == "generated"};
  job.batches = BatchesBeyondL2(job.cnn, point.card());
  if (point.Text("job") == "posted") {
    job.least_rate = job.most_rate = 1e-3f;
  }
  if (point.Text("job") == "tf32") job.cnn.tf32 = true;
  return job;
}

// Adds the PyTorch variants, which torch/torch_training.py has.
void AddPeers(const TrainingJob& job, bool posted, Point& point) {
  // One interpreter takes seconds for so many eager steps.
  constexpr int kMostEagerSteps = 1000;
  const int n = job.models;
  const auto metrics = std::bind_front(AddPeerTrainingMetrics, n, job.steps);
  const auto add = [&](const char* name) {
    point.AddPeer(name).WithMetrics(metrics);
  };
  if (job.cnn.tf32) return add("torch_compile");
  if (!posted && (job.generated || n == 4 || n == 16)) return;
  if (n * job.steps <= kMostEagerSteps || n <= 2) add("torch_eager");
  if (n > 1) {
    if (n * job.steps <= kMostEagerSteps || n == 2) add("torch_threads");
    if (posted) {
      add("torch_processes");  // Its script starts them, as the post does.
    } else {
      AddPeerWorkers(point, WorkerKind::kProcesses, n).WithMetrics(metrics);
    }
    AddPeerWorkers(point, WorkerKind::kMpsClients, n).WithMetrics(metrics);
  }
  add("torch_parallel");
  if (posted) return;
  for (const char* name : {"torch_graphs", "torch_vmap", "torch_compile"}) {
    add(name);
  }
}

auto MetricsOf(const TrainingJob& job, Finishes finishes) {
  return std::bind_front(AddTrainingMetrics, job.models, job.steps, finishes);
}

void AddWorkers(const TrainingJob& job, Point& point) {
  for (const WorkerKind kind : {WorkerKind::kThreads, WorkerKind::kProcesses,
                                WorkerKind::kMpsClients}) {
    Variant& variant =
        point
            .AddWorkers(std::string(ToString(kind)), kind, job.models, Together,
                        job, Launching::kDirect, 1)
            .WithMetrics(MetricsOf(job, Finishes::kAtOnce));
    if (job.models != 4 || job.generated) {
      variant.Untraced();  // Starting them again takes long.
    }
  }
}

void Define(Point& point) {
  const TrainingJob job = JobAt(point);
  const std::string& kind = point.Text("job");
  const auto direct = Launching::kDirect;

  // Every variant must change every layer of every model just as `serial` does.
  point.TrustCardAfter(InTurn, job.OneStep(), direct);
  Variant& serial = point.Add("serial", InTurn, job, direct)
                        .WithMetrics(MetricsOf(job, Finishes::kInTurn));
  const auto add_fused = [&](const std::string& name) -> Variant& {
    return point.Add(name, Together, job, Launching::kGraph, job.models, 0)
        .WithMetrics(MetricsOf(job, Finishes::kAtOnce));
  };
  if (job.cnn.tf32) {
    serial.Needs(CheckMachine<CanUseTf32>);
    add_fused("fused_tf32").Needs(CheckMachine<CanUseTf32>);
  } else {
    AddWorkers(job, point);
  }
  AddPeers(job, kind == "posted", point);
  if (kind == "sweep") {
    const auto at_the_end = MetricsOf(job, Finishes::kAtTheEnd);
    point.Add("streams", OnStreams, job, direct, false).WithMetrics(at_the_end);
    point.Add("green_contexts", OnStreams, job, direct, true)
        .WithMetrics(at_the_end)
        .Needs(std::bind_front(CanPartition, job.models));
    point.Add("graphs", OnStreams, job, Launching::kGraph, false)
        .WithMetrics(at_the_end);
    add_fused("fused");
  }
  point.AfterTiming([flops = job.cnn.StepFlops()](const Outcome& outcome) {
    for (Case* result : outcome.cases) {
      result->metrics["arithmetic_fraction"] = *result->Metric("steps_per_s") *
                                               flops / 1e12 /
                                               outcome.arithmetic_tflop_per_s;
    }
  });
}

STREAMLAB_STUDY({
    .name = "training",
    .baseline = "serial",
    .axes = {{.name = "job",
              .choices = {"sweep", "posted", "tf32"},
              .centre = "sweep"},
             {.name = "input",
              .choices = {"resident", "generated"},
              .centre = "resident"},
             {.name = "models", .max = 48, .centre = 8},
             {.name = "steps", .max = 100'000, .centre = 100}},
    .grids = {{Preset::kSmoke, {{"models", {2}}}},
              {Preset::kQuick, {}},
              {Preset::kPaper, {{"models", {1, 4, 16, 32}}}},
              // These are short enough for every PyTorch variant.
              {Preset::kPaper, {{"steps", {20}}, {"models", {2, 8, 32}}}},
              {Preset::kPaper, {{"job", {"tf32"}}, {"models", {32}}}},
              {Preset::kPaper,
               {{"input", {"generated"}},
                {"steps", {20}},
                {"models", {1, 2, 4, 8, 16, 32}}}},
              {Preset::kPaper,
               {{"job", {"posted"}},
                {"input", {"generated"}},
                {"steps", {500}},
                {"models", {2}}}}},
    .define = Define,
});

}  // namespace
}  // namespace streamlab
