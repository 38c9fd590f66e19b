// Several instances of one model share a processor, and each classifies frames
// one at a time. Do they run side by side, and what does each one get?

#include <functional>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/cuda/partitions.h"
#include "common/harness/study.h"
#include "common/results/statistics.h"
#include "experiments/threads_vs_processes/lib/peer_workers.h"
#include "experiments/threads_vs_processes/lib/serving_metrics.h"
#include "kernels/small_cnn.h"

namespace streamlab {
namespace {

struct Service {
  int side = 0;
  int instances = 0;
  int requests = 0;  // Of each instance, in one sample.
  int width = 1;
  bool sleeps = false;
  double host_ms = 0;  // Before each request, as for parsing or decoding it.
};

// Declares `count` instances, from number `first`.
SmallCnn Instances(Schedule& s, const Service& service, int count,
                   int first = 0) {
  if (service.sleeps) s.SleepInWaits();
  return {s, service.side, count, first, service.width};
}

// `count` instances, from number `first`, each make a request.
void Request(Schedule& s, const Service& service, const SmallCnn& model,
             StreamId stream, int first, int count) {
  if (service.host_ms > 0) s.Pause(count * service.host_ms);
  model.Classify(s, stream, first, count);
}

// One thread serves the instances in turn, and waits for each answer.
Schedule Serial(const Service& service) {
  Schedule s;
  const SmallCnn model = Instances(s, service, service.instances);
  const StreamId stream = s.AddStream();
  for (int request = 0; request < service.requests; ++request) {
    for (int instance = 0; instance < service.instances; ++instance) {
      Request(s, service, model, stream, instance, 1);
      s.HostWait(stream);
    }
  }
  return s;
}

// One thread, and a stream per instance. It collects an answer only when that
// instance's turn comes round again.
Schedule Streams(const Service& service, bool partitioned) {
  Schedule s;
  const SmallCnn model = Instances(s, service, service.instances);
  const std::vector<StreamId> streams = s.AddStreams(service.instances);
  if (partitioned) s.PartitionSms();
  for (int request = 0; request <= service.requests; ++request) {
    for (int instance = 0; instance < service.instances; ++instance) {
      if (request > 0) s.HostWait(streams[instance]);
      if (request < service.requests) {
        Request(s, service, model, streams[instance], instance, 1);
      }
    }
  }
  return s;
}

// `count` instances, from number `first`, put their frames into one batch.
Schedule Batched(const Service& service, int count, int first) {
  Schedule s;
  const SmallCnn model = Instances(s, service, count, first);
  const StreamId stream = s.AddStream();
  for (int request = 0; request < service.requests; ++request) {
    Request(s, service, model, stream, 0, count);
    s.HostWait(stream);
  }
  return s;
}

// What a thread or process runs: one instance, with its own weights and stream.
Schedule OneInstance(const Service& service, int instance) {
  return Batched(service, 1, instance);
}

// Adds the PyTorch variants, which torch/torch_inference.py has.
void AddPeers(const Service& service, const Variant::Reporter& metrics,
              Point& point) {
  point.AddPeer("torch_serial").WithMetrics(metrics);
  point.AddPeer("torch_threads").WithMetrics(metrics);
  for (const WorkerKind kind :
       {WorkerKind::kProcesses, WorkerKind::kMpsClients}) {
    AddPeerWorkers(point, kind, service.instances).WithMetrics(metrics);
  }
  point.AddPeer("torch_parallel").WithMetrics(metrics);
  point.SetPeerJob(absl::StrCat(R"({"side": )", service.side, R"(, "width": )",
                                service.width, R"(, "requests": )",
                                service.requests, "}"));
}

void Define(Point& point) {
  const bool on_gpu = point.Text("processor") == "gpu";
  point.RunOn(on_gpu ? Processor::kGpu : Processor::kCpu);
  // On the GPU, a sample must span several of the time slices of processes.
  const bool large = point.Text("model") == "large";
  const int64_t host_us = point.Has("host_us") ? point.Int("host_us") : 0;
  const int full_requests = !on_gpu ? 3 : large || host_us > 500 ? 20 : 100;
  const Service service = {
      .side = point.small() ? 19 : 224,
      .instances = static_cast<int>(point.Int("instances")),
      .requests = point.small() ? 2 : full_requests,
      .width = large && !point.small() ? 8 : 1,
      .sleeps = point.Text("wait") == "block",
      .host_ms = point.small() ? 0 : static_cast<double>(host_us) / 1e3};
  const int n = service.instances;
  const auto metrics =
      std::bind_front(AddServingMetrics, "frames", n, service.requests);

  // An instance's requests all carry the same frame, so one of each will do.
  point.SetReference(Batched, Service{service.side, n, 1, service.width}, n, 0);
  point.Add("serial", Serial, service).WithMetrics(metrics);
  for (const WorkerKind kind : {WorkerKind::kThreads, WorkerKind::kProcesses,
                                WorkerKind::kMpsClients}) {
    if (kind == WorkerKind::kMpsClients && !on_gpu) continue;
    Variant& variant = point
                           .AddWorkers(std::string(ToString(kind)), kind, n,
                                       OneInstance, service)
                           .WithMetrics(metrics);
    if (n != 8 || large || service.sleeps || host_us > 0) {
      variant.Untraced();  // Starting them again takes long.
    }
  }
  if (!on_gpu) return;
  point.TakeAtLeast(SamplesForP99(n * service.requests));
  point.Add("streams", Streams, service, false).WithMetrics(metrics);
  point.Add("green_contexts", Streams, service, true)
      .WithMetrics(metrics)
      .Needs(std::bind_front(CanPartition, n));
  point.Add("batched", Batched, service, n, 0).WithMetrics(metrics);
  if (!service.sleeps && host_us == 0 && (!large || n == 8)) {
    AddPeers(service, metrics, point);
  }
}

STREAMLAB_STUDY({
    .name = "inference",
    .baseline = "serial",
    .axes = {{.name = "processor", .choices = {"gpu", "cpu"}, .centre = "gpu"},
             {.name = "model",
              .choices = {"small", "large"},
              .centre = "small"},
             {.name = "wait", .choices = {"spin", "block"}, .centre = "spin"},
             {.name = "instances", .max = 48, .centre = 8},
             {.name = "host_us", .min = 0, .max = 100'000, .centre = 0}},
    // Points with no host time lack that axis, so they compare with stored
    // runs.
    .grids =
        {{Preset::kSmoke,
          {{"processor", {"gpu", "cpu"}}, {"instances", {2}}, {"host_us", {}}}},
         {Preset::kQuick, {{"host_us", {}}}},
         {Preset::kPaper, {{"instances", {1, 4, 16}}, {"host_us", {}}}},
         {Preset::kPaper,
          {{"processor", {"cpu"}}, {"instances", {1, 8}}, {"host_us", {}}}},
         {Preset::kPaper,
          {{"model", {"large"}}, {"instances", {1, 2, 4, 8}}, {"host_us", {}}}},
         {Preset::kPaper, {{"wait", {"block"}}, {"host_us", {}}}},
         {Preset::kPaper, {{"host_us", {30, 300, 3000}}}}},
    .define = Define,
});

}  // namespace
}  // namespace streamlab
