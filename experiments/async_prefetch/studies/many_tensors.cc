// A real application has thousands of tensors, of all sizes and in no order.
// Does the bus stay busy?

#include <cmath>
#include <cstdint>
#include <random>
#include <utility>
#include <vector>

#include "common/harness/bus_floor.h"
#include "common/harness/study.h"
#include "experiments/async_prefetch/lib/prefetched.h"
#include "experiments/async_prefetch/lib/ring.h"
#include "experiments/async_prefetch/lib/tensors.h"

namespace streamlab {
namespace {

// Sizes are log-uniform from `least` to `most` elements. Every tensor is
// visited, and a fifth as many visits again are repeats. The standard library's
// distributions differ between versions, so they aren't used.
Job Shuffled(int64_t tensors, double least, double most) {
  std::mt19937_64 random(1);
  std::vector<int64_t> sizes(tensors);
  for (int64_t& size : sizes) {
    const double share = static_cast<double>(random() >> 11) * 0x1p-53;
    size = std::llround(least * std::pow(most / least, share));
  }
  std::vector<int64_t> order(tensors + tensors / 5);
  for (int64_t i = 0; i < std::ssize(order); ++i) {
    order[i] = i < tensors ? i : static_cast<int64_t>(random() % tensors);
    std::swap(order[i], order[random() % (i + 1)]);
  }
  return JobOf(sizes, order);
}

void Define(Point& point) {
  Job job = point.small() ? Shuffled(15, 1, 300)
                          : Shuffled(point.Int("tensors"), 1e3, 4e6);
  job.source = job.destination = SpaceOf(point, "memory");
  job.exact = true;
  const Floor& bus = AddBusFloor(point, job.traffic());
  point.SetReference(Reference, job);
  point.Add("blocking", Blocking, job).WithFloor(bus).Untraced();
  point.Add("ring", Ring, job, RingOptions{.slots = 8})
      .WithFloor(bus)
      .Untraced();
  point.AddPlain("prefetcher", Prefetched, job).WithFloor(bus);
}

STREAMLAB_STUDY({
    .name = "many_tensors",
    .baseline = "blocking",
    .axes = {{.name = "tensors", .max = 100'000, .centre = 5000},
             {.name = "memory",
              .choices = {"pinned", "pageable"},
              .centre = "pinned"}},
    .grids = {{Preset::kSmoke, {{"tensors", {100}}}},
              {Preset::kPaper, {}},
              {Preset::kPaper, {{"tensors", {100}}, {"memory", {"pageable"}}}}},
    .define = Define,
});

}  // namespace
}  // namespace streamlab
