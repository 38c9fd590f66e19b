// A model trains on the GPU while the CPU has heavy work of its own. Do the two
// overlap, and does it take a process?

#include <cstdint>
#include <functional>

#include "common/harness/study.h"
#include "experiments/threads_vs_processes/trainees.h"
#include "kernels/kernels.h"

namespace streamlab {
namespace {

struct Jobs {
  Course course;
  int64_t elements = 0;  // The CPU's job takes a thread for each 2^20 of them.
  int rounds = 0;
};

void Crunch(Schedule& s, const Jobs& jobs) {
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
  Trainees(s, jobs.course, 0, 1).Take(0, 1, Launching::kGraph).Train(s, stream);
  if (!overlap) s.HostWait(stream);
  Crunch(s, jobs);
  s.HostWait(stream);
  return s;
}

Schedule OneJob(const Jobs& jobs, int worker) {
  if (worker == 0) return Together(jobs.course, Launching::kGraph, 1, 0);
  Schedule s;
  Crunch(s, jobs);
  return s;
}

void Define(Point& point) {
  Jobs jobs = {.course = {.cnn = {.side = point.small() ? 8 : 224},
                          .steps = point.small() ? 2 : 1000},
               .elements = point.small() ? 99 : point.Int("cpu_threads") << 20,
               .rounds = 250};
  jobs.course.batches = BatchesBeyondL2(jobs.course.cnn, point.card());
  point.TrustCardAfter(InTurn, jobs.course.OneStep(), Launching::kDirect);
  point.Add("sequence", OneThread, jobs, false);
  point.Add("queue_first", OneThread, jobs, true);
  point.AddWorkers("threads", WorkerKind::kThreads, 2, OneJob, jobs);
  point.AddWorkers("processes", WorkerKind::kProcesses, 2, OneJob, jobs)
      .Untraced();
}

Presentation Present() {
  Presentation shown;
  shown.figure = {.x = "cpu_threads"};
  shown.finding = {
      "With the CPU's job on one thread, two threads give {speedup threads "
      "cpu_threads=1} and two "
      "processes {speedup processes cpu_threads=1}.",
      "One thread is enough if it queues the steps first and waits last: that "
      "gives {speedup queue_first cpu_threads=1}.",
      "With the job on 16 threads, which compete with the one that issues, "
      "threads give {speedup "
      "threads cpu_threads=16} and processes {speedup processes "
      "cpu_threads=16}."};
  shown.answers["Q2"] = {
      "CPU work does overlap training: {speedup threads cpu_threads=1} on a "
      "second thread, and "
      "{speedup processes cpu_threads=1} in a second process."};
  return shown;
}

STREAMLAB_STUDY({
    .name = "cpu_beside_gpu",
    .question = "Does heavy CPU work overlap training on the GPU?",
    .baseline = "sequence",
    .axes =
        {{.name = "cpu_threads", .max = 256, .quick = {1}, .paper = {1, 16}}},
    .define = Define,
    .presentation = Present(),
});

}  // namespace
}  // namespace streamlab
