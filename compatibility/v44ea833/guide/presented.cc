// A study with a C++ Presentation. It runs on the CPU, so that it is timed
// anywhere.

#include "common/harness/study.h"
#include "kernels/kernels.h"

namespace streamlab {
namespace {

Schedule OneRelu(int64_t count) {
  Schedule s;
  const StreamId stream = s.AddStream();
  s.Launch(stream, Relu(s.Input("x", Space::kDevice, count),
                        s.Output("y", Space::kDevice, count)));
  s.HostWait(stream);
  return s;
}

void Define(Point& point) {
  point.RunOn(Processor::kCpu);
  Floor& floor =
      point.AddFloor(Floor::Resource::kMemory, 8 * point.Int("count"));
  floor.Try(OneRelu, point.Int("count"));
  const Floor same_traffic = {.resource = floor.resource, .bytes = floor.bytes};
  point.Describe(std::to_string(same_traffic.bytes * floor.candidates.size()));
  point.SetReference(ForAnyWorker(std::bind_front(OneRelu, point.Int("count"))),
                     0);
  Variant& variant = point.Add("only", OneRelu, point.Int("count"));
  variant.WithFloor(floor).WithMetrics(
      [](const std::vector<Sample>&, Metrics& metrics) {
        metrics["own_bytes"] = 2e6;
      });
}

Presentation Present() {
  Presentation shown;
  shown.panels = {{.title = "by size", .x = "count"}};
  shown.columns = {"own_bytes"};
  shown.finding = {"It holds {own_bytes only}."};
  shown.answers["Q4"] = {"It runs at {speedup only count=200}."};
  shown.timelines = {"count=200 only"};
  shown.headline = {"only"};
  return shown;
}

STREAMLAB_STUDY({
    .name = "presented",
    .question = "Is a C++ Presentation still shown?",
    .baseline = "only",
    .axes = {{.name = "count", .max = 1000, .centre = 100}},
    .grids = {{Preset::kSmoke, {{"count", {100, 200}}}}},
    .define = Define,
    .presentation = Present(),
});

}  // namespace
}  // namespace streamlab
