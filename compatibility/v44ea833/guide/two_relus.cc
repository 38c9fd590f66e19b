// Do two independent kernels finish sooner on two streams?

#include <cstdint>

#include "common/harness/study.h"
#include "kernels/kernels.h"

namespace streamlab {
namespace {

Schedule Halves(int64_t count, int stream_count) {
  Schedule s;
  const Range x = s.Input("x", Space::kDevice, count);
  const Range y = s.Output("y", Space::kDevice, count);
  const auto streams = s.AddStreams(stream_count);
  for (int half = 0; half < 2; ++half) {
    s.Launch(streams[half % stream_count],
             Relu(x.Chunk(half, 2), y.Chunk(half, 2)));
  }
  for (const StreamId stream : streams) s.HostWait(stream);
  return s;
}

void Define(Point& point) {
  // The small size is for checking the values on the CPU.
  const int64_t count = point.small() ? 101 : point.Int("count");
  point.Add("serial", Halves, count, 1);
  point.Add("streams", Halves, count, 2);
}

STREAMLAB_STUDY({
    .name = "two_relus",
    .question = "Do two ReLUs overlap?",
    .baseline = "serial",
    .axes = {{.name = "count", .max = 1 << 30, .quick = {1000, 1'000'000}}},
    .define = Define,
});

}  // namespace
}  // namespace streamlab
