// A kernel of one's own, in a schedule and in plain CUDA.

#include <cstdint>

#include "common/cuda/owners.h"
#include "common/harness/study.h"
#include "examples/guide/lib/twice.h"

namespace streamlab {
namespace {

Kernel Twice(Range x, Range y) {
  return {.name = "twice",
          .reads = {x},
          .writes = {y},
          .launch =
              [=](const KernelArguments& a, cudaStream_t stream) {
                LaunchTwice(a.reads[0], a.writes[0], x.count, stream);
              },
          .reference =
              [=](const KernelArguments& a) {
                for (int64_t i = 0; i < x.count; ++i) {
                  a.writes[0][i] = 2 * a.reads[0][i];
                }
              }};
}

Schedule Scheduled(int64_t count) {
  Schedule s;
  const StreamId stream = s.AddStream();
  s.Launch(stream, Twice(s.Input("x", Space::kDevice, count),
                         s.Output("y", Space::kDevice, count)));
  s.HostWait(stream);
  return s;
}

PlainJob Polling(int64_t count, const NamedBuffers& buffers) {
  return [=, stream = MakeStream()](PlainRun&) {
    LaunchTwice(buffers.at("x"), buffers.at("y"), count, stream.get());
    while (cudaStreamQuery(stream.get()) == cudaErrorNotReady) {
    }
  };
}

void Define(Point& point) {
  const int64_t count = point.small() ? 101 : point.Int("count");
  point.Add("scheduled", Scheduled, count);
  point.AddPlain("polling", Polling, count);
  point.AddPeer("torch_twice");
}

STREAMLAB_STUDY({
    .name = "doubling",
    .baseline = "scheduled",
    .axes = {{.name = "count", .max = 1 << 30, .quick = {1000}}},
    .define = Define,
});

}  // namespace
}  // namespace streamlab
