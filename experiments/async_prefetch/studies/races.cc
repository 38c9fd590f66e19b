// Three ordinary mistakes in a ring. The checker finds each. How often does a
// test of the output?

#include <cstdint>
#include <vector>

#include "common/harness/study.h"
#include "experiments/async_prefetch/lib/ring.h"
#include "experiments/async_prefetch/lib/tensors.h"

namespace streamlab {
namespace {

constexpr int kPieces = 8;
constexpr int kRuns = 100;

// The host takes each result out of a pinned buffer. It should wait for the
// download, and `early` waits only for the kernels. A copy from host to host is
// done by the CPU as it is issued.
Schedule ReadBack(const Job& job, bool early) {
  Schedule s;
  const Tensors tensors(s, job);
  const Range on_device = s.Scratch("on_device", Space::kDevice, job.total);
  const Range landing = s.Scratch("landing", Space::kPinned, job.total);
  const StreamId stream = s.AddStream();
  const StreamId host = s.AddStream();
  for (const Visit& visit : job.visits) {
    const Range x = on_device.Slice(visit.offset, visit.count);
    const Range landed = landing.Slice(visit.offset, visit.count);
    s.Copy(stream, tensors.From(visit), x);
    Compute(s, stream, job, x);
    const EventId computed = s.Record(stream);
    s.Copy(stream, x, landed);
    s.HostWait(early ? computed : s.Record(stream));
    s.Copy(host, landed, tensors.To(visit));
  }
  s.HostWait(stream);
  s.HostWait(host);
  return s;
}

void Define(Point& point) {
  Job job = JobOf(std::vector<int64_t>(
      kPieces, point.small() ? 101 : point.Int("piece_kib") * 256));
  job.exact = true;
  point.Add("correct", Ring, job, RingOptions{.slots = 2});
  point
      .Add("compute_early", Ring, job,
           RingOptions{.slots = 2, .mistake = Mistake::kComputeEarly})
      .AsDemonstration(kRuns);
  point
      .Add("reuse_early", Ring, job,
           RingOptions{.slots = 2, .mistake = Mistake::kReuseEarly})
      .AsDemonstration(kRuns);
  point.Add("read_early", ReadBack, job, true).AsDemonstration(kRuns);
}

STREAMLAB_STUDY({
    .name = "races",
    .baseline = "correct",
    .axes = {{.name = "piece_kib",
              .max = 65536,
              .quick = {4},
              .paper = {4, 32, 256, 2048}}},
    .define = Define,
});

}  // namespace
}  // namespace streamlab
