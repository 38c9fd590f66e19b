// This library offers the Prefetcher to streamlab/_transfer/library.py as C
// functions.

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "common/base/parallel.h"
#include "common/base/status_macros.h"
#include "common/cuda/status.h"
#include "common/prefetch/cuda_link.h"
#include "common/prefetch/engine.h"
#include "python/prefetcher/handoff.h"
#include "python/prefetcher/message.h"

namespace streamlab::prefetch {

struct HostBuffers {
  const std::byte* input;
  size_t input_bytes;
  std::byte* output;
  size_t output_bytes;
};

// Every method but Next needs the device to be current.
class Binding {
 public:
  absl::Status Create(const Prefetcher::Options& options, std::byte* memory) {
    memory_ = memory;
    RETURN_IF_ERROR(CUDA_STATUS(cudaGetDevice(&device_)));
    RETURN_IF_ERROR(CUDA_STATUS(
        cudaStreamCreateWithFlags(&releases_, cudaStreamNonBlocking)));
    RETURN_IF_ERROR(
        CUDA_STATUS(cudaEventCreateWithFlags(&event_, cudaEventDisableTiming)));
    ASSIGN_OR_RETURN(const Limits limits, Limits::For(options));
    ASSIGN_OR_RETURN(auto link, MakeCudaLink(limits, memory));
    prefetcher_.emplace(limits, options.host_threads, std::move(link),
                        std::bind_front(&Binding::Work, this));
    return absl::OkStatus();
  }

  ~Binding() {
    handoff_.Finish().IgnoreError();
    prefetcher_.reset();
    if (event_ != nullptr) cudaEventDestroy(event_);
    if (releases_ != nullptr) cudaStreamDestroy(releases_);
  }

  // The caller will queue each item's work on `stream`.
  void Start(std::span<const HostBuffers> all, cudaStream_t stream) {
    std::vector<Prefetcher::Item> items;
    for (const HostBuffers& buffers : all) {
      items.push_back({.input = {buffers.input, buffers.input_bytes},
                       .output = {buffers.output, buffers.output_bytes}});
    }
    caller_ = stream;
    first_item_ = prefetcher_->submitted();
    handoff_.Start([this, items = std::move(items)]() -> absl::Status {
      RETURN_IF_ERROR(CUDA_STATUS(cudaSetDevice(device_)));
      return RunItems(*prefetcher_, items);
    });
  }

  // The index of the item to work on, with its offset in the device memory.
  int64_t Next(int64_t& offset) {
    constexpr int64_t kNotYet = -1;
    constexpr int64_t kOver = -2;
    constexpr double kBetweenSignalChecksMs = 50;
    const auto piece = handoff_.Next(kBetweenSignalChecksMs);
    if (!piece) return handoff_.is_over() ? kOver : kNotYet;
    offset = static_cast<std::byte*>(piece->data) - memory_;
    return piece->item - first_item_;
  }

  absl::Status Finish() {
    absl::Status status = handoff_.Finish();
    caller_.reset();
    return status;
  }

  // Waits until all the inputs are on the device, as kept items from `first`
  // on. If they don't all find room, none is kept and `first` is -1.
  absl::Status Upload(std::span<const HostBuffers> all, int64_t& first,
                      int64_t* offsets) {
    first = prefetcher_->submitted();
    for (const HostBuffers& buffers : all) {
      const absl::Status status = prefetcher_->Submit(
          {.input = {buffers.input, buffers.input_bytes}, .keep = true});
      if (absl::IsResourceExhausted(status)) {
        return Release(std::exchange(first, -1), prefetcher_->submitted(),
                       nullptr);
      }
      RETURN_IF_ERROR(status);
    }
    for (int64_t i = 0; i < std::ssize(all); ++i) {
      ASSIGN_OR_RETURN(void* const data, prefetcher_->Result(first + i));
      offsets[i] = static_cast<std::byte*>(data) - memory_;
    }
    return absl::OkStatus();
  }

  // Their room is used again only after `last_use`, which may be null.
  absl::Status Release(int64_t first, int64_t end, cudaEvent_t last_use) {
    if (last_use != nullptr) {
      RETURN_IF_ERROR(CUDA_STATUS(cudaStreamWaitEvent(releases_, last_use)));
    }
    for (int64_t item = first; item < end; ++item) {
      RETURN_IF_ERROR(prefetcher_->Release(item, releases_));
    }
    return absl::OkStatus();
  }

 private:
  // PyTorch keeps memory and workspaces for each stream that it has seen, so
  // the work goes on the caller's stream, between two waits.
  absl::Status Work(const Prefetcher::Piece& piece, cudaStream_t stream) {
    if (!caller_) return absl::OkStatus();
    RETURN_IF_ERROR(Order(stream, *caller_));
    absl::Status done = handoff_.Offer(piece);
    RETURN_IF_ERROR(Order(*caller_, stream));  // Failed work may have begun.
    return done;
  }

  absl::Status Order(cudaStream_t before, cudaStream_t after) {
    RETURN_IF_ERROR(CUDA_STATUS(cudaEventRecord(event_, before)));
    return CUDA_STATUS(cudaStreamWaitEvent(after, event_));
  }

  int device_ = 0;
  std::byte* memory_ = nullptr;
  cudaStream_t releases_ = nullptr;
  cudaEvent_t event_ = nullptr;
  std::optional<cudaStream_t> caller_;  // From Start to Finish.
  int64_t first_item_ = 0;
  Handoff handoff_;
  std::optional<Engine> prefetcher_;
};

extern "C" {

// `memory` is the device budget, and must outlive the binding.
const char* StreamlabCreate(int device, std::byte* memory, int64_t device_bytes,
                            int64_t pinned_bytes, int host_threads,
                            Binding** made) {
  auto binding = std::make_unique<Binding>();
  absl::Status status = CUDA_STATUS(cudaSetDevice(device));
  if (host_threads == 0) {
    host_threads = StagingThreadsBesidePython(UsableCores());
  }
  if (status.ok()) {
    status = binding->Create({.device_bytes = device_bytes,
                              .pinned_bytes = pinned_bytes,
                              .host_threads = host_threads},
                             memory);
  }
  if (status.ok()) *made = binding.release();
  return MessageOf(status);
}

void StreamlabDestroy(Binding* binding) { delete binding; }

// For a background thread, whose calls must not spoil another thread's capture.
const char* StreamlabAttach(int device) {
  return MessageOf(AttachBackgroundThread(device));
}

void StreamlabStart(Binding* binding, const HostBuffers* items, size_t count,
                    cudaStream_t stream) {
  binding->Start({items, count}, stream);
}

int64_t StreamlabNext(Binding* binding, int64_t* offset) {
  return binding->Next(*offset);
}

const char* StreamlabFinish(Binding* binding) {
  return MessageOf(binding->Finish());
}

const char* StreamlabUpload(Binding* binding, const HostBuffers* items,
                            size_t count, int64_t* first, int64_t* offsets) {
  return MessageOf(binding->Upload({items, count}, *first, offsets));
}

const char* StreamlabRelease(Binding* binding, int64_t first, int64_t end,
                             cudaEvent_t last_use) {
  return MessageOf(binding->Release(first, end, last_use));
}

}  // extern "C"
}  // namespace streamlab::prefetch
