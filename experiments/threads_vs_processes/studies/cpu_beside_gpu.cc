// A model trains on the GPU while the CPU has heavy work of its own. Do the two
// overlap, and does it take a process?

#include <cstdint>

#include "common/harness/study.h"
#include "experiments/threads_vs_processes/lib/training_job.h"
#include "kernels/kernels.h"

namespace streamlab {
namespace {

struct Jobs {
  TrainingJob job;
  int64_t elements = 0;  // The CPU's job takes a thread for each 2^20 of them.
  int rounds = 0;
};

void AddCpuWork(Schedule& s, const Jobs& jobs) {
  const Range x = s.Input("x", Space::kPageable, jobs.elements, {.low = 0});
  const Range y = s.Scratch("y", Space::kPageable, jobs.elements);
  s.RunOnHost(Elementwise(Step::kScale, jobs.rounds, x, y));
  s.RunOnHost(Relu(y.Slice(y.count - 64, 64),
                   s.Output("crunched", Space::kPageable, 64)));
}

// With `overlap`, the one thread does the CPU's job before it waits for the
// card.
Schedule OneThread(const Jobs& jobs, bool overlap) {
  Schedule s;
  const StreamId stream = s.AddStream();
  TrainingBuffers(s, jobs.job, 0, 1)
      .Take(0, 1, Launching::kGraph)
      .Train(s, stream);
  if (!overlap) s.HostWait(stream);
  AddCpuWork(s, jobs);
  s.HostWait(stream);
  return s;
}

Schedule OneJob(const Jobs& jobs, int worker) {
  if (worker == 0) return Together(jobs.job, Launching::kGraph, 1, 0);
  Schedule s;
  AddCpuWork(s, jobs);
  return s;
}

void Define(Point& point) {
  Jobs jobs = {.job = {.cnn = {.side = point.small() ? 8 : 224},
                       .steps = point.small() ? 2 : 1000},
               .elements = point.small() ? 99 : point.Int("cpu_threads") << 20,
               .rounds = 250};
  jobs.job.batches = BatchesBeyondL2(jobs.job.cnn, point.card());
  point.TrustCardAfter(InTurn, jobs.job.OneStep(), Launching::kDirect);
  point.Add("sequence", OneThread, jobs, false);
  point.Add("queue_first", OneThread, jobs, true);
  point.AddWorkers("threads", WorkerKind::kThreads, 2, OneJob, jobs);
  point.AddWorkers("processes", WorkerKind::kProcesses, 2, OneJob, jobs)
      .Untraced();
}

STREAMLAB_STUDY({
    .name = "cpu_beside_gpu",
    .baseline = "sequence",
    .axes =
        {{.name = "cpu_threads", .max = 256, .quick = {1}, .paper = {1, 16}}},
    .define = Define,
});

}  // namespace
}  // namespace streamlab
