// Ten large tensors each go to the GPU, through an elementwise chain, and back.
// How near the speed of the bus can that get, and in how little memory?

#include <array>
#include <cstdint>
#include <thread>
#include <vector>

#include "common/cuda/device.h"
#include "common/cuda/owners.h"
#include "common/harness/bus_floor.h"
#include "common/harness/study.h"
#include "experiments/async_prefetch/prefetched.h"
#include "experiments/async_prefetch/ring.h"
#include "experiments/async_prefetch/tensors.h"

namespace streamlab {
namespace {

// The posted arrangement, put right. Each step starts a thread to upload the
// next tensor, one to compute this one and one to download the last. A step
// ends only when all three streams have, so that none takes a tensor from
// another too soon.
PlainJob ThreeThreads(const Job& job, const NamedBuffers& buffers) {
  constexpr int kStages = 3;
  const int64_t slot_size = job.slot_size();
  const int64_t bytes = kStages * slot_size * int64_t{sizeof(float)};
  const int device = CurrentDevice();
  return [=, tensors = PlainTensors(buffers), slots = AllocateDevice(bytes),
          streams = std::array{MakeStream(), MakeStream(), MakeStream()}](
             PlainRun& run) {
    if (!slots.ok()) return run.Require(slots.status());
    const auto pass = [&](int stage, int64_t i) {
      if (i < 0 || i >= std::ssize(job.visits)) return;
      CUDA_CHECK(cudaSetDevice(device));
      float* x = slots->get() + i % kStages * slot_size;
      cudaStream_t stream = streams[stage].get();
      if (stage == 0) tensors.Upload(job.visits[i], x, stream);
      if (stage == 1) Compute(stream, job, x, job.visits[i].count);
      if (stage == 2) tensors.Download(job.visits[i], x, stream);
      CUDA_CHECK(cudaStreamSynchronize(stream));
    };
    for (int64_t step = 0; step < std::ssize(job.visits) + kStages - 1;
         ++step) {
      const std::jthread threads[] = {std::jthread(pass, 0, step),
                                      std::jthread(pass, 1, step - 1),
                                      std::jthread(pass, 2, step - 2)};
    }
    run.Report("peak_device_bytes", static_cast<double>(bytes));
  };
}

void Define(Point& point) {
  Job job =
      JobOf(std::vector<int64_t>(point.small() ? 5 : point.Int("tensors"),
                                 point.small() ? 1003 : point.Int("elements")));
  job.source = job.destination = SpaceOf(point, "memory");
  job.work = point.Text("kernels") == "fused" ? Work::kFused : Work::kSeparate;
  job.exact = point.exact();
  const Floor& bus = AddBusFloor(point, job.total);
  point.SetReference(Reference, job);
  // A trace sets the tensors up afresh, which takes seconds.
  const bool traced = job.source == Space::kPinned &&
                      job.work == Work::kFused && point.Int("tensors") == 10;
  const auto on_the_bus = [&](Variant& variant) {
    variant.WithFloor(bus).traced = traced;
  };
  on_the_bus(point.Add("blocking", Blocking, job));
  on_the_bus(point.Add("ring", Ring,
                       InPieces(job, point.small() ? 600 : 4'000'000),
                       RingOptions()));
  on_the_bus(point.AddPlain("three_threads", ThreeThreads, job));
  on_the_bus(point.AddPlain("prefetcher", Prefetched, job));
  if (job.source == Space::kPageable) {
    on_the_bus(point.AddPlain("registered", Registered, job));
  }
  if (point.Int("tensors") == 10) {
    point.AddPeer("torch_blocking");
    point.AddPeer("torch_ring");
  }
}

Presentation Present() {
  Presentation shown;
  shown.panels = {{.title = "fused kernel", .x = "memory"},
                  {.title = "pinned memory", .x = "kernels"}};
  shown.columns = {"peak_device_bytes", "peak_pinned_bytes", "host_threads",
                   "register_ms"};
  shown.finding = {
      "From pinned memory the prefetcher takes {floor prefetcher} the time of "
      "bare copies both "
      "ways, and is {speedup prefetcher} as fast as the blocking loop.",
      "The posted three threads, put right, give {speedup three_threads}, and "
      "hold "
      "{peak_device_bytes three_threads} of device memory against "
      "{peak_device_bytes prefetcher}.",
      "With 30 separate kernels the prefetcher takes {floor prefetcher "
      "kernels=separate} the time "
      "of the copies.",
      "From pageable memory, on {host_threads prefetcher memory=pageable} host "
      "threads, it gives "
      "{speedup prefetcher memory=pageable}, where a ring on one thread gives "
      "{speedup ring "
      "memory=pageable}.",
      "Pinning the tensors where they lie gives {speedup registered "
      "memory=pageable}, with the "
      "{register_ms registered memory=pageable} that pinning and unpinning "
      "take.",
      "Against PyTorch it is {lead prefetcher torch_ring} as fast as the best "
      "ring from pinned "
      "memory, and from pageable memory {lead prefetcher torch_blocking "
      "memory=pageable} as fast "
      "as the blocking loop and {lead prefetcher torch_ring memory=pageable} "
      "as fast as the ring.",
      "With 100 tensors it holds {peak_device_bytes prefetcher tensors=100 "
      "elements=1e7} of device "
      "and {peak_pinned_bytes prefetcher tensors=100 elements=1e7} of pinned "
      "memory."};
  shown.answers["Q5"] = {
      "A fixed ring of slots never allocates. In C++ that is the prefetch "
      "library (examples/prefetch.cc), which in {peak_device_bytes prefetcher} "
      "of device memory takes {floor prefetcher} the time of the bus alone "
      "from pinned memory.",
      "From pageable memory it takes {floor prefetcher memory=pageable}. The "
      "bus drifts, so either can fall a little under 1.",
      "In PyTorch it is Ring in experiments/async_prefetch/torch_ring.py. The "
      "library runs at {lead prefetcher torch_ring} its speed from pinned "
      "memory and {lead prefetcher torch_ring memory=pageable} from pageable, "
      "where it is {lead prefetcher torch_blocking memory=pageable} as fast as "
      "PyTorch's blocking loop."};
  shown.timelines = {
      "blocking memory=pinned kernels=fused elements=100000000",
      "three_threads memory=pinned kernels=fused elements=100000000",
      "prefetcher memory=pinned kernels=fused elements=100000000"};
  shown.headline = {"blocking,prefetcher memory=*"};
  return shown;
}

STREAMLAB_STUDY({
    .name = "pipeline",
    .question = "Can prefetching reach the speed of the bus in bounded memory?",
    .baseline = "blocking",
    .axes = {{.name = "memory",
              .choices = {"pinned", "pageable"},
              .centre = "pinned"},
             {.name = "kernels",
              .choices = {"fused", "separate"},
              .centre = "fused"},
             {.name = "tensors", .max = 10'000, .centre = 10},
             {.name = "elements",
              .max = 10'000'000'000,
              .centre = 100'000'000}},
    .grids = {{Preset::kSmoke,
               {{"memory", {"pinned", "pageable"}}, {"elements", {1'000'000}}}},
              {Preset::kQuick, {}},
              {Preset::kPaper, {{"memory", {"pageable"}}}},
              {Preset::kPaper, {{"kernels", {"separate"}}}},
              {Preset::kPaper,
               {{"tensors", {100}}, {"elements", {10'000'000}}}}},
    .define = Define,
    .verify_exactly = true,
    .presentation = Present(),
});

}  // namespace
}  // namespace streamlab
