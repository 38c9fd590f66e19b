// Each upload allocates afresh, and device memory climbs until it overflows.
// What decides whether it does, and what stops it?

#include <cstdint>
#include <string>
#include <vector>

#include "common/harness/study.h"
#include "common/results/statistics.h"
#include "experiments/async_prefetch/lib/allocating_loops.h"
#include "experiments/async_prefetch/lib/ring.h"
#include "experiments/async_prefetch/lib/tensors.h"

namespace streamlab {
namespace {

constexpr int64_t kTensors = 10;

// Every epoch takes each tensor's last result. Downloads land in pinned memory,
// as PyTorch's do, so only the first pass can be pageable.
Job Epochs(const Point& point) {
  std::vector<int64_t> order(kTensors *
                             (point.small() ? 2 : point.Int("epochs")));
  for (int64_t i = 0; i < std::ssize(order); ++i) order[i] = i % kTensors;
  Job job = JobOf(std::vector<int64_t>(
                      kTensors, point.small() ? 101 : point.Int("elements")),
                  order);
  job.source = SpaceOf(point, "first_pass");
  job.work = Work::kSeparate;
  job.rounds = point.small() ? 1 : static_cast<int>(point.Int("rounds"));
  job.exact = true;
  return job;
}

void Define(Point& point) {
  const Job job = Epochs(point);
  const int64_t cap = point.Int("cap_mb") * 1'000'000;
  point.SetReference(Reference, job);
  // The curves say more than traces would.
  point.Add("ring", Ring, job, RingOptions{.slots = 3}).Untraced();
  const auto add = [&](const std::string& name, LoopOptions options) {
    options.cap_bytes = cap;
    point.AddPlain(name, FreeRunning, job, options).Untraced();
  };
  add("caching", {});
  add("in_flight_2", {.in_flight = 2});
  point.AddPeer("torch_caching");
  if (point.Text("loops") == "all") {
    point.AddPlain("as_posted", AsPosted, job, LoopOptions{cap}, false)
        .AsDemonstration(5);
    point.AddPlain("posted_ordered", AsPosted, job, LoopOptions{cap}, true)
        .Untraced();
    add("new_streams", {.epoch = kTensors});
    add("new_streams_2", {.epoch = kTensors, .in_flight = 2});
    add("in_flight_1", {.in_flight = 1});
    add("in_flight_4", {.in_flight = 4});
    add("malloc_async", {.pool = true});
    point.AddPeer("torch_in_flight_4");
  }
  point.AfterTiming([bytes = 4 * static_cast<double>(job.traffic())](
                        const Outcome& outcome) {
    for (Case* result : outcome.cases) {
      result->metrics["gb_per_s"] = bytes / 1e6 / Median(result->samples_ms);
    }
  });
}

STREAMLAB_STUDY({
    .name = "memory_growth",
    .baseline = "ring",
    .axes = {{.name = "loops", .choices = {"all", "main"}, .centre = "all"},
             {.name = "first_pass",
              .choices = {"pinned", "pageable"},
              .centre = "pinned"},
             {.name = "epochs", .max = 1000, .centre = 4},
             {.name = "rounds", .max = 1000, .centre = 10},
             {.name = "elements", .max = 1'000'000'000, .centre = 25'000'000},
             {.name = "cap_mb", .max = 64'000, .centre = 6000}},
    .grids = {{Preset::kSmoke, {{"elements", {4'000'000}}}},
              {Preset::kPaper, {{"loops", {"all", "main"}}}},
              {Preset::kPaper,
               {{"loops", {"main"}},
                {"epochs", {1}},
                {"first_pass", {"pinned", "pageable"}}}},
              {Preset::kPaper,
               {{"loops", {"main"}}, {"first_pass", {"pageable"}}}},
              {Preset::kPaper, {{"loops", {"main"}}, {"rounds", {100}}}},
              {Preset::kPaper, {{"loops", {"main"}}, {"cap_mb", {1000}}}}},
    .define = Define,
});

}  // namespace
}  // namespace streamlab
