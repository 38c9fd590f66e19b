// Cut an upload, a kernel and a download into chunks, and one chunk's copies
// can run beside another's kernel. How much does that gain, and in which order?

#include <functional>

#include "common/harness/bus_floor.h"
#include "common/harness/study.h"
#include "experiments/stream_overlap/lib/prediction.h"
#include "experiments/stream_overlap/lib/round_trip.h"

namespace streamlab {
namespace {

void Define(Point& point) {
  const bool chain = point.Text("kernel") == "chain";
  const bool pinned = point.Text("memory") == "pinned";
  const RoundTrip job = {
      .count = point.small() ? 1003 : point.Int("mib") * kFloatsPerMib,
      .chunks = point.Int("chunks"),
      .step = point.exact() ? Step::kScramble : Step::kChainRound,
      .repeats = chain ? static_cast<int>(point.Int("rounds")) : 1,
      .sincos = !chain && !point.exact(),
      .host = pinned ? Space::kPinned : Space::kPageable};
  const Floor& bus = AddBusFloor(point, job.count);
  point.Add("serial", Serial, job).WithFloor(bus);
  point.Add("depth_first", DepthFirst, job).WithFloor(bus);
  point.Add("breadth_first", BreadthFirst, job).WithFloor(bus);
  if (pinned) point.AfterTiming(std::bind_front(PredictRoundTrip, job));
}

STREAMLAB_STUDY({
    .name = "copy_compute",
    .baseline = "serial",
    // At the centre, the kernel takes about as long as one copy on Hopper.
    .axes = {{.name = "kernel",
              .choices = {"chain", "sincos"},
              .centre = "chain"},
             {.name = "memory",
              .choices = {"pinned", "pageable"},
              .centre = "pinned"},
             {.name = "mib", .max = 1 << 20, .centre = 64},
             {.name = "rounds", .max = 100'000, .centre = 160},
             {.name = "chunks", .max = 1024, .centre = 8}},
    .grids = {{Preset::kSmoke, {}},
              {Preset::kQuick, {{"chunks", {1, 4, 16, 64}}}},
              {Preset::kPaper, {{"chunks", {2, 32}}}},
              {Preset::kQuick, {{"memory", {"pageable"}}}},
              {Preset::kPaper,
               {{"memory", {"pageable"}}, {"chunks", {1, 2, 4, 16, 64}}}},
              {Preset::kPaper, {{"mib", {1, 4, 16, 256}}}},
              {Preset::kPaper, {{"rounds", {10, 40, 320, 640}}}},
              // Harris's point.
              {Preset::kQuick,
               {{"kernel", {"sincos"}},
                {"mib", {16}},
                {"rounds", {}},
                {"chunks", {4}}}}},
    .calibrated_by = "calibration",
    .define = Define,
    .verify_exactly = true,
});

}  // namespace
}  // namespace streamlab
