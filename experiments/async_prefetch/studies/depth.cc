// How many slots does a ring need, and how large, to keep the bus busy?

#include <cstdint>

#include "absl/strings/str_cat.h"
#include "common/harness/bus_floor.h"
#include "common/harness/study.h"
#include "experiments/async_prefetch/lib/ring.h"
#include "experiments/async_prefetch/lib/tensors.h"

namespace streamlab {
namespace {

// `compute_percent` is of the time that a piece takes one way at this rate.
constexpr int64_t kNominalGbPerS = 50;

void Define(Point& point) {
  const int64_t piece = point.Int("piece_kib") * 256;
  const int64_t total = point.Int("mib") * 256 * 1024;
  if (piece > total) {
    point.Notice(
        absl::StrCat("piece_kib=", point.Int("piece_kib"),
                     " is more than the job, which is then one piece"));
  }
  Job job = InPieces(JobOf({point.small() ? 1003 : total}),
                     point.small() ? 100 : piece);
  job.exact = true;
  const int64_t spin_ns = std::min(piece, total) * 4 / kNominalGbPerS *
                          point.Int("compute_percent") / 100;
  const Floor& bus = AddBusFloor(point, job.total);
  point.SetReference(Reference, job);
  for (const int64_t slots : {1, 2, 3, 4, 8}) {
    point
        .Add(absl::StrCat("depth_", slots), Ring, job,
             RingOptions{slots, spin_ns})
        .WithFloor(bus);
  }
}

STREAMLAB_STUDY({
    .name = "depth",
    .baseline = "depth_1",
    .axes = {{.name = "compute_percent", .min = 0, .max = 1000, .centre = 100},
             {.name = "piece_kib", .min = 16, .max = 1 << 20, .centre = 4096},
             {.name = "mib", .max = 4096, .centre = 256}},
    .grids = {{Preset::kSmoke, {}},
              {Preset::kPaper,
               {{"compute_percent", {0, 100, 300}},
                {"piece_kib", {256, 1024, 4096, 16384}}}}},
    .define = Define,
});

}  // namespace
}  // namespace streamlab
