#include "common/prefetch/cuda_link.h"

#include <cuda.h>
#include <cuda_runtime_api.h>
#include <sys/mman.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "common/base/status_macros.h"
#include "common/cuda/driver.h"
#include "common/cuda/machine.h"
#include "common/cuda/pinned_buffer.h"
#include "common/cuda/status.h"

namespace streamlab::prefetch {
namespace {

constexpr int kStages = 3;

class CudaLink final : public Link {
 public:
  absl::Status Start(const Limits& limits, void* memory) {
    RETURN_IF_ERROR(CUDA_STATUS(cudaGetDevice(&index_)));
    for (cudaStream_t& stream : streams_) {
      RETURN_IF_ERROR(CUDA_STATUS(
          cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking)));
    }
    events_.resize(limits.slots * kStages + 1);
    for (cudaEvent_t& event : events_) {
      RETURN_IF_ERROR(CUDA_STATUS(
          cudaEventCreateWithFlags(&event, cudaEventDisableTiming)));
    }
    ASSIGN_OR_RETURN(get_attributes_, DRIVER_FUNCTION(cuPointerGetAttributes));
    has_batches_ = CanBatchCopies(DescribeMachine(index_)).ok();
    to_.reserve(kMaxCopiesPerBatch);
    from_.reserve(to_.capacity());
    bytes_.reserve(to_.capacity());
    if (memory == nullptr) {
      RETURN_IF_ERROR(CUDA_STATUS(cudaMalloc(&owned_, limits.device_bytes)));
    }
    device_ = memory == nullptr ? owned_ : memory;
    return limits.pinned_bytes() > 0 ? Pin(limits.pinned_bytes())
                                     : absl::OkStatus();
  }

  // After a kernel has faulted, each of these fails, and there is no remedy.
  ~CudaLink() override {
    for (cudaStream_t stream : streams_) {
      if (stream == nullptr) continue;
      cudaStreamSynchronize(stream);
      cudaStreamDestroy(stream);
    }
    for (cudaEvent_t event : events_) {
      if (event != nullptr) cudaEventDestroy(event);
    }
    if (owned_ != nullptr) cudaFree(owned_);
  }

  std::byte* device() const override {
    return static_cast<std::byte*>(device_);
  }
  std::byte* staging() const override {
    return staging_ ? reinterpret_cast<std::byte*>(staging_->get()) : nullptr;
  }

  cudaStream_t StreamOf(Stage stage) const override {
    return streams_[static_cast<int>(stage)];
  }

  // A copy must lie within one pinned allocation. Anything else is staged.
  absl::StatusOr<bool> IsPinned(std::span<const std::byte> buffer) override {
    if (buffer.empty()) return true;
    const auto address = reinterpret_cast<CUdeviceptr>(buffer.data());
    unsigned type = 0;
    CUdeviceptr start = 0;
    size_t size = 0;
    CUpointer_attribute names[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                   CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
                                   CU_POINTER_ATTRIBUTE_RANGE_SIZE};
    void* values[] = {&type, &start, &size};
    if (get_attributes_(3, names, values, address) != CUDA_SUCCESS) {
      return false;
    }
    if (type == CU_MEMORYTYPE_DEVICE) {
      return absl::InvalidArgumentError(
          "a buffer is in device or managed memory, and must be on the host");
    }
    return type == CU_MEMORYTYPE_HOST && start <= address &&
           address + buffer.size() <= start + size;
  }

  // A wait takes the event as it stands, so one event serves every call.
  absl::Status UploadAfter(cudaStream_t stream) override {
    RETURN_IF_ERROR(CUDA_STATUS(cudaEventRecord(events_.back(), stream)));
    return CUDA_STATUS(
        cudaStreamWaitEvent(StreamOf(Stage::kUpload), events_.back()));
  }

  absl::Status AfterUpload(int slot, cudaStream_t stream) override {
    return CUDA_STATUS(
        cudaStreamWaitEvent(stream, EventOf(Stage::kUpload, slot)));
  }

  absl::Status Attach() override { return AttachBackgroundThread(index_); }

  // They are gathered, and issued as the stage ends.
  absl::Status Copy(Stage, std::byte* to, const std::byte* from,
                    int64_t bytes) override {
    to_.push_back(to);
    from_.push_back(const_cast<std::byte*>(from));
    bytes_.push_back(bytes);
    return absl::OkStatus();
  }

  absl::Status CheckLaunches() override {
    return CudaStatus(cudaGetLastError(), "a launch");
  }

  absl::Status EndStage(Stage stage, int slot) override {
    const absl::Status issued = IssueCopies(StreamOf(stage));
    to_.clear();
    from_.clear();
    bytes_.clear();
    RETURN_IF_ERROR(issued);
    cudaEvent_t event = EventOf(stage, slot);
    RETURN_IF_ERROR(CUDA_STATUS(cudaEventRecord(event, StreamOf(stage))));
    if (stage == Stage::kDownload) return absl::OkStatus();
    return CUDA_STATUS(
        cudaStreamWaitEvent(streams_[static_cast<int>(stage) + 1], event));
  }

  absl::StatusOr<bool> IsDownloadDone(int slot) override {
    const cudaError_t state = cudaEventQuery(EventOf(Stage::kDownload, slot));
    if (state == cudaErrorNotReady) return false;
    RETURN_IF_ERROR(CudaStatus(state, "the queued work"));
    return true;
  }

 private:
  // The bus idles for some microseconds between copies, but less within a
  // batch.
  absl::Status IssueCopies(cudaStream_t stream) {
    if (has_batches_ && bytes_.size() > 1) {
      cudaMemcpyAttributes attributes = {.srcAccessOrder =
                                             cudaMemcpySrcAccessOrderStream};
      size_t first = 0;
      size_t failed = 0;
      return CUDA_STATUS(cudaMemcpyBatchAsync(
          to_.data(), from_.data(), bytes_.data(), bytes_.size(), &attributes,
          &first, 1, &failed, stream));
    }
    for (size_t i = 0; i < bytes_.size(); ++i) {
      RETURN_IF_ERROR(CUDA_STATUS(cudaMemcpyAsync(to_[i], from_[i], bytes_[i],
                                                  cudaMemcpyDefault, stream)));
    }
    return absl::OkStatus();
  }

  // On huge pages, which cudaMallocHost doesn't use.
  absl::Status Pin(int64_t bytes) {
    ASSIGN_OR_RETURN(PinnedBuffer memory,
                     PinnedBuffer::AllocateOnThisThread(bytes));
    // After a fork, a write could move a page away from where the card reads
    // it.
    madvise(memory.get(), bytes, MADV_DONTFORK);
    staging_.emplace(std::move(memory));
    return absl::OkStatus();
  }

  cudaEvent_t EventOf(Stage stage, int slot) const {
    return events_[slot * kStages + static_cast<int>(stage)];
  }

  int index_ = 0;
  std::array<cudaStream_t, kStages> streams_ = {};
  std::vector<cudaEvent_t> events_;  // By slot and stage, and one more.
  decltype(&cuPointerGetAttributes) get_attributes_ = nullptr;
  bool has_batches_ = false;
  std::vector<void*> to_;  // These three are the copies gathered.
  std::vector<void*> from_;
  std::vector<size_t> bytes_;
  void* device_ = nullptr;
  void* owned_ = nullptr;  // The same, unless it is the caller's.
  std::optional<PinnedBuffer> staging_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Link>> MakeCudaLink(const Limits& limits,
                                                   void* memory) {
  auto link = std::make_unique<CudaLink>();
  RETURN_IF_ERROR(link->Start(limits, memory));
  return link;
}

absl::Status AttachBackgroundThread(int device) {
  RETURN_IF_ERROR(CUDA_STATUS(cudaSetDevice(device)));
  cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
  return CUDA_STATUS(cudaThreadExchangeStreamCaptureMode(&mode));
}

}  // namespace streamlab::prefetch
