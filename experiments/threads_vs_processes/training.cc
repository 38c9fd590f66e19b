// Several small CNNs are really trained on one GPU, in every way that there is
// to share it. Is any faster than one after another?

#include <functional>
#include <string>
#include <vector>

#include "common/cuda/partitions.h"
#include "common/harness/study.h"
#include "experiments/threads_vs_processes/trainees.h"
#include "experiments/threads_vs_processes/training_metrics.h"

namespace streamlab {
namespace {

// One thread gives each model a stream, and takes a step of each in turn.
Schedule OnStreams(const Course& course, Launching launching,
                   bool partitioned) {
  Schedule s;
  const std::vector<StreamId> streams = s.AddStreams(course.models);
  if (partitioned) s.PartitionSms();
  const Trainees trainees(s, course, 0, course.models);
  std::vector<Cohort> models;
  for (int i = 0; i < course.models; ++i) {
    models.push_back(trainees.Take(i, 1, launching));
    models[i].Start(s, streams[i]);
  }
  for (int step = 0; step < course.steps; ++step) {
    for (int i = 0; i < course.models; ++i) models[i].Step(s, streams[i]);
  }
  for (int i = 0; i < course.models; ++i) models[i].Finish(s, streams[i]);
  for (const StreamId stream : streams) s.HostWait(stream);
  return s;
}

Course CourseAt(const Point& point) {
  Course course = {
      .cnn = {.side = point.small() ? 8 : 224},
      .models = static_cast<int>(point.Int("models")),
      .steps = point.small() ? 2 : static_cast<int>(point.Int("steps")),
      .generated = point.Text("input") == "generated"};
  course.batches = BatchesBeyondL2(course.cnn, point.card());
  if (point.Text("job") == "posted") {
    course.least_rate = course.most_rate = 1e-3f;
  }
  return course;
}

// PyTorch's slow ways take seconds for each sample, so they stop at a few
// models.
void AddPeers(const Course& course, bool posted, Point& point) {
  if (course.generated && !posted) return;
  const int n = course.models;
  if (n <= 2) point.AddPeer("torch_eager");
  if (n == 2 || n == 8) point.AddPeer("torch_processes");
  if (posted) return;
  if (n == 2) point.AddPeer("torch_threads");
  if (n == 4 || n == 16) return;
  for (const char* peer : {"torch_graphs", "torch_vmap", "torch_compile"}) {
    point.AddPeer(peer);
  }
}

void Define(Point& point) {
  const Course course = CourseAt(point);
  const bool posted = point.Text("job") == "posted";
  const int n = course.models;
  const auto metrics = [&](Finishes finishes) {
    return std::bind_front(AddTrainingMetrics, n, course.steps, finishes);
  };
  const auto direct = Launching::kDirect;

  // Every variant must change every layer of every model just as `serial` does.
  point.TrustCardAfter(InTurn, course.OneStep(), direct);
  point.Add("serial", InTurn, course, direct)
      .WithMetrics(metrics(Finishes::kInTurn));
  for (const WorkerKind kind : {WorkerKind::kThreads, WorkerKind::kProcesses,
                                WorkerKind::kMpsClients}) {
    Variant& variant = point
                           .AddWorkers(std::string(ToString(kind)), kind, n,
                                       Together, course, direct, 1)
                           .WithMetrics(metrics(Finishes::kAtOnce));
    if (n != 4 || course.generated) {
      variant.Untraced();  // Starting them again takes long.
    }
  }
  if (!posted) {
    const auto at_the_end = metrics(Finishes::kAtTheEnd);
    point.Add("streams", OnStreams, course, direct, false)
        .WithMetrics(at_the_end);
    point.Add("green_contexts", OnStreams, course, direct, true)
        .WithMetrics(at_the_end)
        .Needs(std::bind_front(CanPartition, n));
    point.Add("graphs", OnStreams, course, Launching::kGraph, false)
        .WithMetrics(at_the_end);
    point.Add("fused", Together, course, Launching::kGraph, n, 0)
        .WithMetrics(metrics(Finishes::kAtOnce));
  }
  AddPeers(course, posted, point);
  point.AfterTiming([flops = course.cnn.StepFlops()](const Outcome& outcome) {
    for (Case* result : outcome.cases) {
      result->metrics["arithmetic_fraction"] = *result->Metric("steps_per_s") *
                                               flops / 1e12 /
                                               outcome.arithmetic_tflop_per_s;
    }
  });
}

Presentation Present() {
  const std::string rivals =
      "torch_eager,torch_threads,torch_processes,torch_graphs,torch_vmap,torch_"
      "compile";
  const std::string q3 = " job=posted models=2 input=generated steps=500}";
  Presentation shown;
  shown.panels = {
      {.title = "input on the device",
       .x = "models",
       .y = "steps_per_s",
       .where =
           "serial,streams,threads,processes,mps,green_contexts,graphs,fused"},
      {.title = "input made on the CPU",
       .x = "models",
       .y = "steps_per_s",
       .where = "input=generated steps=20"},
      {.title = "against PyTorch",
       .x = "models",
       .y = "steps_per_s",
       .where = "graphs,fused," + rivals},
      {.title = "device memory for each model",
       .x = "models",
       .y = "worker_device_bytes",
       .where = "threads,processes,mps,fused"}};
  shown.columns = {"steps_per_s",       "fairness",
                   "startup_ms",        "worker_device_bytes",
                   "worker_host_bytes", "unsynchronised_ms"};
  shown.answers["Q1"] = {
      "In PyTorch, two workers take {startup_ms torch_processes models=2} to "
      "start, so a clock around a short job mostly measures that."};
  shown.answers["Q2"] = {
      "Yes, if they share a context: \"almost never\" holds only for plain "
      "processes that already keep the card busy.",
      "Eight models in eight processes train at {speedup processes} the speed "
      "of one after another, since they take turns.",
      "Under MPS they give {speedup mps}.",
      "In one process, streams give {speedup streams}, threads {speedup "
      "threads}, a CUDA graph for each stream {speedup graphs}, and one launch "
      "for all models {speedup fused} (kernels/training).",
      "With 32 models that last way makes {steps_per_s fused models=32}, and "
      "its lead over the best of PyTorch is {lead fused " +
          rivals + " models=32}.",
      "Processes do help where the host is the limit: with batches made on the "
      "CPU, eight give {speedup processes input=generated steps=20}.",
      "So they do in eager PyTorch, where two give {lead torch_processes "
      "torch_eager models=2} and two threads {lead torch_threads torch_eager "
      "models=2}, but a graph for each model gives {lead torch_graphs "
      "torch_eager models=2} (as_graphs in "
      "experiments/threads_vs_processes/torch_training.py)."};
  shown.answers["Q3"] = {
      "Only by sharing out the CPU's work, and in a job this short start-up "
      "takes most or all of that back.",
      "In PyTorch the 500 steps of both take {time torch_eager" + q3 +
          " in sequence and {time torch_processes" + q3 +
          " in two processes, or {with_startup_ms torch_processes" + q3 +
          " with their start-up (InProcesses in "
          "experiments/threads_vs_processes/torch_training.py).",
      "With our kernels it is {time serial" + q3 + ", {time processes" + q3 +
          " and {with_startup_ms processes" + q3 + ", and {time threads" + q3 +
          " on two threads.",
      "With the data on the device, which leaves the CPU little to do, our two "
      "processes give {speedup processes models=2}, and a graph for each model "
      "{speedup graphs models=2}.",
      "Not synchronising hardly misleads in the posted job, whose pageable "
      "uploads hold the host back: the clock shows {unsynchronised_ms "
      "torch_processes" +
          q3 + " of {time torch_processes" + q3 + ".",
      "With our kernels and the data on the device, it shows "
      "{unsynchronised_ms processes models=2} of {time processes models=2}."};
  shown.finding = {
      "Against training 32 models in turn, processes give {speedup processes "
      "models=32}, threads {speedup threads models=32}, streams {speedup "
      "streams models=32}, graphs {speedup graphs models=32} and fusing them "
      "{speedup fused models=32}.",
      "MPS gives {speedup mps models=32}.",
      "Green contexts give at best {best_speedup green_contexts models=*}.",
      "Fused reaches {steps_per_s fused models=32}, which is "
      "{arithmetic_fraction fused models=32} of the card's arithmetic ceiling "
      "if the backward pass is counted as dense.",
      "That is {lead fused " + rivals +
          " models=32} over the best of PyTorch, and for one model {lead "
          "fused " +
          rivals + " models=1}.",
      "A process takes {worker_device_bytes processes} of device memory for "
      "its model and context, and a thread {worker_device_bytes threads}.",
      "When each batch is made on the CPU, eight threads give {speedup threads "
      "input=generated steps=20} and fusing {speedup fused input=generated "
      "steps=20}."};
  for (const char* variant : {"serial", "processes", "graphs", "fused"}) {
    shown.timelines.push_back(std::string(variant) +
                              " models=4 input=resident");
  }
  shown.headline = {"serial,processes,mps,graphs,fused models=32"};
  return shown;
}

STREAMLAB_STUDY({
    .name = "training",
    .question = "Is training several small models at once faster than in turn?",
    .baseline = "serial",
    .axes = {{.name = "job", .choices = {"sweep", "posted"}, .centre = "sweep"},
             {.name = "input",
              .choices = {"resident", "generated"},
              .centre = "resident"},
             {.name = "models", .max = 48, .centre = 8},
             {.name = "steps", .max = 100'000, .centre = 100}},
    .grids = {{Preset::kSmoke, {{"models", {2}}}},
              {Preset::kQuick, {}},
              {Preset::kPaper, {{"models", {1, 4, 16, 32}}}},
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
    .presentation = Present(),
});

}  // namespace
}  // namespace streamlab
