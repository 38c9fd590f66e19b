// Each upload allocates afresh, and device memory climbs until it overflows.
// What decides whether it does, and what stops it?

#include <cstdint>
#include <string>
#include <vector>

#include "common/harness/study.h"
#include "common/results/statistics.h"
#include "experiments/async_prefetch/allocating_loops.h"
#include "experiments/async_prefetch/ring.h"
#include "experiments/async_prefetch/tensors.h"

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
  const auto add = [&](const std::string& name, Habits habits) {
    habits.cap_bytes = cap;
    point.AddPlain(name, FreeRunning, job, habits).Untraced();
  };
  add("caching", {});
  add("in_flight_2", {.in_flight = 2});
  point.AddPeer("torch_caching");
  if (point.Text("loops") == "all") {
    point.AddPlain("as_posted", AsPosted, job, Habits{cap}, false)
        .AsDemonstration(5);
    point.AddPlain("posted_ordered", AsPosted, job, Habits{cap}, true)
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

Presentation Present() {
  Presentation shown;
  shown.panels = {
      {.x = "epochs", .y = "peak_device_bytes", .where = "loops=main"},
      {.x = "rounds", .y = "peak_device_bytes", .where = "loops=main"}};
  shown.curves = {{.title = "nothing holds the host back",
                   .y = "reserved_bytes",
                   .where = "caching,new_streams,malloc_async,torch_caching"},
                  {.title = "the host is held back",
                   .y = "reserved_bytes",
                   .where = "as_posted,posted_ordered,in_flight_1,in_flight_2,"
                            "in_flight_4,new_streams_2,torch_in_flight_4"},
                  {.title = "the first pass is pageable",
                   .y = "reserved_bytes",
                   .where = "loops=main first_pass=pageable"},
                  {.title = "a cap of 1 GB",
                   .y = "reserved_bytes",
                   .where = "loops=main cap_mb=1000"}};
  shown.columns = {"peak_device_bytes", "overflows", "gb_per_s"};
  shown.finding = {
      "The caching allocator here is a model of PyTorch's.",
      "Over 40 uploads of 100 MB, with nothing holding the host back, it "
      "reserves {peak_device_bytes caching}.",
      "PyTorch's own reserves {peak_device_bytes torch_caching}, and "
      "{peak_device_bytes torch_in_flight_4} with four tensors in flight.",
      "With one, two or four in flight the model reserves {peak_device_bytes "
      "in_flight_1}, {peak_device_bytes in_flight_2} or {peak_device_bytes "
      "in_flight_4}, at {speedup in_flight_1}, {speedup in_flight_2} and "
      "{speedup in_flight_4} the speed of a fixed ring.",
      "The posted arrangement blocks the host at every step, and reserves "
      "{peak_device_bytes as_posted}.",
      "In a single epoch the unchecked loop reserves {peak_device_bytes "
      "caching loops=main epochs=1}, and {peak_device_bytes caching loops=main "
      "epochs=1 first_pass=pageable} if that is from pageable memory, whose "
      "copies block the host.",
      "With 300 kernels for each tensor, which fill the launch queue sooner, "
      "it reserves {peak_device_bytes caching loops=main rounds=100}.",
      "A new stream each epoch strands the old one's blocks: with two in "
      "flight that takes {peak_device_bytes new_streams_2}.",
      "cudaMallocAsync reserves {peak_device_bytes malloc_async}, at {speedup "
      "malloc_async} the speed."};
  shown.answers["Q5"] = {
      "It is enough that the host runs ahead of the card: each upload "
      "allocates at once, and a freed block can't be used again until the card "
      "has caught up. 40 uploads of 100 MB reserve {peak_device_bytes caching} "
      "in a model of PyTorch's allocator.",
      "With only 1 GB to spare, it overflows {overflows caching loops=main "
      "cap_mb=1000} times.",
      "PyTorch itself reserves {peak_device_bytes torch_caching}, or "
      "{peak_device_bytes torch_in_flight_4} if the host waits rather than "
      "have over four tensors in flight (free_running in "
      "experiments/async_prefetch/torch_growth.py).",
      "The posted example blocks at every step, and so stays at "
      "{peak_device_bytes as_posted} with those tensors.",
      "But its compute never waits for the upload, and its output was wrong in "
      "{wrong_fraction as_posted} of its runs."};
  return shown;
}

STREAMLAB_STUDY({
    .name = "memory_growth",
    .question = "What makes a prefetching loop's device memory grow?",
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
    .presentation = Present(),
});

}  // namespace
}  // namespace streamlab
