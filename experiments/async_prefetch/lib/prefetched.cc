#include "experiments/async_prefetch/lib/prefetched.h"

#include <memory>
#include <span>
#include <utility>

#include "common/base/clock.h"
#include "common/cuda/status.h"
#include "common/prefetch/prefetcher.h"

namespace streamlab {
namespace {

absl::Status RunThrough(Prefetcher& prefetcher, const Job& job,
                        const PlainTensors& tensors) {
  for (const Visit& visit : job.visits) {
    const auto count = static_cast<size_t>(visit.count);
    RETURN_IF_ERROR(prefetcher.Submit(
        {.input = std::as_bytes(std::span(tensors.From(visit), count)),
         .output = std::as_writable_bytes(std::span(tensors.To(visit), count)),
         .element_bytes = sizeof(float)}));
  }
  return prefetcher.Wait(prefetcher.submitted() - 1);
}

}  // namespace

PlainJob Prefetched(const Job& job, const NamedBuffers& buffers) {
  auto made = Prefetcher::Create(
      {}, [job](const Prefetcher::Piece& piece, cudaStream_t stream) {
        Compute(stream, job, static_cast<float*>(piece.data),
                piece.bytes / int64_t{sizeof(float)});
        return absl::OkStatus();
      });
  return [job, tensors = PlainTensors(buffers),
          made = std::move(made)](PlainRun& run) {
    if (!made.ok()) return run.Require(made.status());
    run.Require(RunThrough(**made, job, tensors));
    const Prefetcher::Options& taken = (*made)->options();
    run.Report("peak_device_bytes", static_cast<double>(taken.device_bytes));
    run.Report("peak_pinned_bytes", static_cast<double>(taken.pinned_bytes));
    run.Report("host_threads", taken.host_threads);
  };
}

PlainJob Registered(const Job& job, const NamedBuffers& buffers) {
  return [bytes = job.total * sizeof(float), tensors = PlainTensors(buffers),
          prefetch = Prefetched(job, buffers)](PlainRun& run) mutable {
    std::vector<float*> pinned;
    double start_ms = NowMs();
    for (float* memory : {tensors.in, tensors.out}) {
      const absl::Status status =
          CUDA_STATUS(cudaHostRegister(memory, bytes, 0));
      run.Require(status);
      if (status.ok()) pinned.push_back(memory);
    }
    const double pin_ms = NowMs() - start_ms;
    prefetch(run);
    start_ms = NowMs();
    for (float* memory : pinned) {
      run.Require(CUDA_STATUS(cudaHostUnregister(memory)));
    }
    run.Report("register_ms", pin_ms + NowMs() - start_ms);
    run.Report("peak_pinned_bytes", 2 * static_cast<double>(bytes));
  };
}

}  // namespace streamlab
