#include "experiments/async_prefetch/lib/allocating_loops.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <deque>
#include <thread>
#include <vector>

#include "common/cuda/device.h"
#include "common/cuda/owners.h"
#include "common/cuda/status.h"
#include "experiments/async_prefetch/lib/caching_allocator.h"
#include "experiments/async_prefetch/lib/three_threads.h"

namespace streamlab {
namespace {

int64_t BytesOf(const Visit& visit) {
  return visit.count * int64_t{sizeof(float)};
}

// Has `stream` wait for what `other` holds now.
void WaitForStream(cudaStream_t stream, cudaStream_t other) {
  const Event event = MakeEvent();
  CUDA_CHECK(cudaEventRecord(event.get(), other));
  CUDA_CHECK(cudaStreamWaitEvent(stream, event.get()));
}

// Plots the reserved memory, and reports its peak.
class MemoryPlot {
 public:
  explicit MemoryPlot(PlainRun& run) : run_(run) { run.Plot(0); }

  void Note(int64_t bytes) {
    run_.Plot(static_cast<double>(bytes));
    peak_ = std::max(peak_, bytes);
    run_.Report("peak_device_bytes", static_cast<double>(peak_));
  }

 private:
  PlainRun& run_;
  int64_t peak_ = 0;
};

// CUDA's stream-ordered allocator, with the interface of the caching one.
class Pool {
 public:
  explicit Pool(int64_t cap_bytes) {
    cudaMemPoolProps properties = {};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location = {cudaMemLocationTypeDevice, CurrentDevice()};
    properties.maxSize = cap_bytes;
    cudaMemPool_t pool = nullptr;
    creation_ = CUDA_STATUS(cudaMemPoolCreate(&pool, &properties));
    pool_.reset(pool);
    if (!creation_.ok()) return;
    // By default it hands its memory back at every wait.
    uint64_t keep = UINT64_MAX;
    CUDA_CHECK(
        cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep));
  }

  absl::StatusOr<float*> Allocate(int64_t bytes, cudaStream_t stream) {
    RETURN_IF_ERROR(creation_);
    void* memory = nullptr;
    const auto ask = [&] {
      return CUDA_STATUS(
          cudaMallocFromPoolAsync(&memory, bytes, pool_.get(), stream));
    };
    if (!ask().ok()) {
      ++overflows_;
      CUDA_CHECK(cudaDeviceSynchronize());
      RETURN_IF_ERROR(ask());
    }
    return static_cast<float*>(memory);
  }

  void Free(float* memory, cudaStream_t user) {
    CUDA_CHECK(cudaFreeAsync(memory, user));
  }

  int64_t reserved_bytes() const {
    uint64_t bytes = 0;
    CUDA_CHECK(cudaMemPoolGetAttribute(
        pool_.get(), cudaMemPoolAttrReservedMemCurrent, &bytes));
    return static_cast<int64_t>(bytes);
  }
  int overflows() const { return overflows_; }

 private:
  absl::Status creation_;
  internal::Owner<cudaMemPool_t, cudaMemPoolDestroy> pool_;
  int overflows_ = 0;
};

template <typename Allocator>
absl::Status Loop(const Job& job, const LoopOptions& options,
                  const PlainTensors& tensors, PlainRun& run) {
  Allocator allocator(options.cap_bytes);
  // Old streams are kept, or a new one might get the same handle.
  std::deque<Stream> uploads;
  const Stream compute = MakeStream();
  const Stream download = MakeStream();
  std::vector<Event> downloaded(job.visits.size());
  std::ranges::generate(downloaded, MakeEvent);
  uploads.push_back(MakeStream());
  run.StartClock();
  MemoryPlot plot(run);
  absl::Status status;
  for (int64_t i = 0; i < std::ssize(job.visits); ++i) {
    const Visit& visit = job.visits[i];
    if (options.epoch > 0 && i > 0 && i % options.epoch == 0) {
      uploads.push_back(MakeStream());
    }
    cudaStream_t upload = uploads.back().get();
    if (options.in_flight > 0 && i >= options.in_flight) {
      CUDA_CHECK(cudaEventSynchronize(downloaded[i - options.in_flight].get()));
    }
    const absl::StatusOr<float*> x = allocator.Allocate(BytesOf(visit), upload);
    if (status = x.status(); !status.ok()) break;
    plot.Note(allocator.reserved_bytes());
    if (visit.follows >= 0) {
      CUDA_CHECK(cudaStreamWaitEvent(upload, downloaded[visit.follows].get()));
    }
    tensors.Upload(visit, *x, upload);
    WaitForStream(compute.get(), upload);
    Compute(compute.get(), job, *x, visit.count);
    WaitForStream(download.get(), compute.get());
    tensors.Download(visit, *x, download.get());
    allocator.Free(*x, download.get());
    CUDA_CHECK(cudaEventRecord(downloaded[i].get(), download.get()));
  }
  CUDA_CHECK(cudaStreamSynchronize(download.get()));
  run.StopClock();
  if (status.ok()) plot.Note(allocator.reserved_bytes());
  run.Report("overflows", allocator.overflows());
  return status;
}

}  // namespace

PlainJob FreeRunning(const Job& job, const LoopOptions& options,
                     const NamedBuffers& buffers) {
  return [=, tensors = PlainTensors(buffers)](PlainRun& run) {
    run.Require((options.pool
                     ? Loop<Pool>
                     : Loop<CachingAllocator>)(job, options, tensors, run));
  };
}

PlainJob AsPosted(const Job& job, const LoopOptions& options, bool ordered,
                  const NamedBuffers& buffers) {
  return [=, tensors = PlainTensors(buffers)](PlainRun& run) {
    CachingAllocator allocator(options.cap_bytes);
    const std::array streams = {MakeStream(), MakeStream(), MakeStream()};
    cudaStream_t upload = streams[0].get();
    cudaStream_t compute = streams[1].get();
    cudaStream_t download = streams[2].get();
    const int64_t count = std::ssize(job.visits);
    std::vector<absl::StatusOr<float*>> allocations(count);
    const auto work = [&](ThreadRole role, int64_t i) {
      using enum ThreadRole;
      const Visit& visit = job.visits[i];
      if (role == kUpload) {
        allocations[i] = allocator.Allocate(BytesOf(visit), upload);
      }
      if (!allocations[i].ok()) return;
      if (role == kUpload) tensors.Upload(visit, *allocations[i], upload);
      if (role == kCompute) Compute(compute, job, *allocations[i], visit.count);
      if (role != kDownload) return;
      tensors.Download(visit, *allocations[i], download);
      allocator.Free(*allocations[i], download);
    };
    run.StartClock();
    MemoryPlot plot(run);
    for (int64_t step = 0; step < count + 2; ++step) {
      auto threads = StartStep(step, count, work);
      // As posted, the waits race with the threads, and compute has none.
      if (ordered) {
        for (std::jthread& thread : threads) thread.join();
        CUDA_CHECK(cudaStreamSynchronize(download));
        WaitForStream(download, compute);
        WaitForStream(compute, upload);
      } else {
        WaitForStream(download, compute);
        WaitForStream(upload, download);
        CUDA_CHECK(cudaStreamSynchronize(download));
        for (std::jthread& thread : threads) thread.join();
      }
      plot.Note(allocator.reserved_bytes());
    }
    CUDA_CHECK(cudaDeviceSynchronize());
    run.StopClock();
    run.Report("overflows", allocator.overflows());
    for (const absl::StatusOr<float*>& allocation : allocations) {
      run.Require(allocation.status());
    }
  };
}

}  // namespace streamlab
