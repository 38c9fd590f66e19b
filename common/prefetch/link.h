// A Link is the engine's only way to the card, so that the engine can be tested
// without one.

#ifndef STREAMLAB_COMMON_PREFETCH_LINK_H_
#define STREAMLAB_COMMON_PREFETCH_LINK_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "common/prefetch/prefetcher.h"

namespace streamlab::prefetch {

// All that the engine needs of CUDA: memory, and a stream for each of upload,
// work and download. Destroying it waits for the streams and frees the memory.
class Link {
 public:
  enum class Stage { kUpload, kWork, kDownload };

  virtual ~Link() = default;

  virtual std::byte* device() const = 0;
  virtual std::byte* staging() const = 0;
  virtual CUstream_st* StreamOf(Stage stage) const = 0;

  // For the caller's thread. InvalidArgument if it isn't host memory.
  virtual absl::StatusOr<bool> IsPinned(std::span<const std::byte> buffer) = 0;

  // For the caller's thread. Holds later uploads until `stream`'s work is over.
  virtual absl::Status UploadAfter(CUstream_st* stream) = 0;

  // For the caller's thread. Holds `stream`'s later work until the slot's
  // upload stage, which has been ended, is over.
  virtual absl::Status AfterUpload(int slot, CUstream_st* stream) = 0;

  // The rest is for the issuing thread, which calls this first.
  virtual absl::Status Attach() = 0;

  // The copies of one batch's stage may run in any order.
  virtual absl::Status Copy(Stage stage, std::byte* to, const std::byte* from,
                            int64_t bytes) = 0;
  // Whether what this thread has launched since the last call was accepted.
  virtual absl::Status CheckLaunches() = 0;

  // Ends the slot's share of a stage. The next stage waits for it.
  virtual absl::Status EndStage(Stage stage, int slot) = 0;

  // Whether the slot's download stage is over.
  virtual absl::StatusOr<bool> IsDownloadDone(int slot) = 0;
};

}  // namespace streamlab::prefetch

#endif  // STREAMLAB_COMMON_PREFETCH_LINK_H_
