// A Prefetcher takes host buffers to the GPU, through your kernels and back, at
// the speed of the bus and in a fixed amount of memory.
//
//   ASSIGN_OR_RETURN(const auto prefetcher, Prefetcher::Create(
//       {.device_bytes = 64 << 20},
//       [](const Prefetcher::Piece& piece, cudaStream_t stream) {
//         LaunchMyKernel(piece.data, piece.bytes, stream);
//         return absl::OkStatus();
//       }));
//   for (std::vector<float>& tensor : tensors) {
//     RETURN_IF_ERROR(prefetcher->Submit(Prefetcher::InPlace(tensor)));
//   }
//   return prefetcher->Close();
//
// Items are numbered from 0 as they are accepted, and finish in that order. The
// results are those of running them one by one, but one item's upload,
// another's kernels and a third's download overlap. Buffers may be pinned or
// pageable.
//
// One thread at a time may call a Prefetcher. Any thread may call Cancel.

#ifndef STREAMLAB_COMMON_PREFETCH_PREFETCHER_H_
#define STREAMLAB_COMMON_PREFETCH_PREFETCHER_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <ranges>
#include <span>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

struct CUstream_st;  // cudaStream_t points to this.

namespace streamlab {

class Prefetcher {
 public:
  struct Options {
    // The budgets. Both are allocated by Create, and nothing more after it.
    // With no pinned budget, only pinned buffers are accepted.
    int64_t device_bytes = 128 << 20;
    int64_t pinned_bytes =
        32 << 20;  // More is slower, once it outgrows the caches.
    // The most that moves at a time. It is lowered to fit the budgets, and a
    // short job moves less.
    int64_t piece_bytes = 16 << 20;
    // Threads that copy pageable memory. 0 means all cores but two, up to 16.
    int host_threads = 0;
  };

  // Its buffers belong to the prefetcher until it has finished. Meanwhile other
  // items may read what it only reads, or name the very same buffer, and then
  // see its result. Any other overlap is refused.
  struct Item {
    std::span<const std::byte> input;
    // Gets the first bytes of the device buffer. It may be `input` itself, or
    // empty if nothing is to come back.
    std::span<std::byte> output;
    // If not 0, the work treats each element of this size alone, so the item
    // may be split. An output must then be as long as the input.
    int64_t element_bytes = 0;
    // Leaves the result on the device, in one piece, until Release.
    bool keep = false;
  };

  // An elementwise item whose results replace `values`, a vector or a span.
  template <std::ranges::borrowed_range Values>
  static Item InPlace(Values&& values) {
    const std::span span(values);
    return {.input = std::as_bytes(span),
            .output = std::as_writable_bytes(span),
            .element_bytes = sizeof(span[0])};
  }

  // A device buffer that starts with the input, to be overwritten with the
  // result. It is as long as the longer of the two, or is a slice of a split
  // item.
  struct Piece {
    void* data = nullptr;  // Aligned to 256 bytes.
    int64_t bytes = 0;
    int64_t item = 0;
    int64_t offset = 0;  // Of its first byte in the item.
  };

  // Queues kernels on the stream, and need not wait for them. It is called in
  // order, on a thread of the prefetcher's, and never for an empty item. An
  // error, an exception or a failed launch stops the prefetcher.
  using Work = std::function<absl::Status(const Piece&, CUstream_st*)>;

  // On the calling thread's current device. `work` may be null, to only copy.
  static absl::StatusOr<std::unique_ptr<Prefetcher>> Create(
      const Options& options, Work work);

  // Cancels, unless Close came first.
  virtual ~Prefetcher() = default;

  // Waits until the budgets have room, and starts the item. These errors refuse
  // it at once and change nothing:
  //   InvalidArgument    buffers that overlap, or sizes that don't agree
  //   ResourceExhausted  it can never fit, or not until kept results are
  //   released
  virtual absl::Status Submit(const Item& item) = 0;

  // Waits until the item, and so every earlier one, has finished.
  virtual absl::Status Wait(int64_t item) = 0;

  // Waits for a kept item, and returns its device buffer.
  virtual absl::StatusOr<void*> Result(int64_t item) = 0;

  // Gives a kept item's room back. It is reused only after the work that
  // `last_user` holds now, so there is no need to wait for that.
  virtual absl::Status Release(int64_t item, CUstream_st* last_user) = 0;

  // Starts no more work. The next call to wait or submit returns Cancelled.
  virtual void Cancel() = 0;

  // Waits for every item, and frees all memory, kept results too.
  //
  // Once the prefetcher has stopped, by an error or Cancel, whichever call
  // reports that closes it first. No buffer is touched after that. If a kernel
  // faults, CUDA abandons all that was in flight, and those outputs are
  // undefined. Otherwise only the first unfinished item can be partly written.
  virtual absl::Status Close() = 0;

  // How many items were accepted, and how many of them have finished.
  virtual int64_t submitted() const = 0;
  virtual int64_t finished() const = 0;

  // The options in force, with the memory that was really taken.
  virtual const Options& options() const = 0;
};

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_PREFETCH_PREFETCHER_H_
