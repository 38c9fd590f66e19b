#include "experiments/async_prefetch/lib/three_threads.h"

#include "common/cuda/device.h"
#include "common/cuda/owners.h"

namespace streamlab {

std::array<std::jthread, kThreadsPerStep> StartStep(
    int64_t step, int64_t visits,
    const std::function<void(ThreadRole, int64_t)>& work) {
  const auto body = [=, device = CurrentDevice()](ThreadRole role) {
    const int64_t visit = step - static_cast<int>(role);
    if (visit < 0 || visit >= visits) return;
    CUDA_CHECK(cudaSetDevice(device));
    work(role, visit);
  };
  return {std::jthread(body, ThreadRole::kUpload),
          std::jthread(body, ThreadRole::kCompute),
          std::jthread(body, ThreadRole::kDownload)};
}

PlainJob ThreeThreads(const Job& job, const NamedBuffers& buffers) {
  const int64_t slot_size = job.slot_size();
  const int64_t bytes = kThreadsPerStep * slot_size * int64_t{sizeof(float)};
  return [=, tensors = PlainTensors(buffers), slots = AllocateDevice(bytes),
          streams = std::array{MakeStream(), MakeStream(), MakeStream()}](
             PlainRun& run) {
    if (!slots.ok()) return run.Require(slots.status());
    const auto work = [&](ThreadRole role, int64_t i) {
      const Visit& visit = job.visits[i];
      float* x = slots->get() + i % kThreadsPerStep * slot_size;
      cudaStream_t stream = streams[static_cast<int>(role)].get();
      if (role == ThreadRole::kUpload) tensors.Upload(visit, x, stream);
      if (role == ThreadRole::kCompute) Compute(stream, job, x, visit.count);
      if (role == ThreadRole::kDownload) tensors.Download(visit, x, stream);
      CUDA_CHECK(cudaStreamSynchronize(stream));
    };
    const int64_t visits = std::ssize(job.visits);
    for (int64_t step = 0; step < visits + 2; ++step) {
      const auto joined_here = StartStep(step, visits, work);
    }
    run.Report("peak_device_bytes", static_cast<double>(bytes));
  };
}

}  // namespace streamlab
