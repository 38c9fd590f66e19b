// A Stager copies between the caller's pageable buffers and the prefetcher's
// pinned memory.

#ifndef STREAMLAB_COMMON_PREFETCH_STAGER_H_
#define STREAMLAB_COMMON_PREFETCH_STAGER_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <thread>
#include <vector>

#include "common/prefetch/planner.h"

namespace streamlab::prefetch {

// Copies host memory on several threads. One thread submits the copies.
class Stager {
 public:
  // Who reads a copy. The card does so at once, and best from the CPU's caches.
  enum class Reader { kCard, kCaller };

  // Each of the limits' slots counts its own copies. Only this allocates.
  Stager(int threads, const Limits& limits);
  Stager(const Stager&) = delete;
  Stager& operator=(const Stager&) = delete;

  // Drops the copies that wait, and joins those that run.
  ~Stager();

  void Copy(int slot, Reader reader, std::byte* to, const std::byte* from,
            int64_t bytes);

  // Whether all of the slot's copies are over, and visible to the card.
  bool Done(int slot) const { return pending_[slot].load() == 0; }

 private:
  struct CopyRequest {
    std::byte* to = nullptr;
    const std::byte* from = nullptr;
    int64_t bytes = 0;
    int slot = 0;
    Reader reader = Reader::kCard;
  };

  void Serve();
  void AwaitChange(uint32_t pushed);

  std::vector<std::atomic<int>> pending_;  // By slot.
  // A ring with no lock, since a thread that sleeps on one takes as long to
  // wake as a job takes. Its size is a power of two, so the counts may wrap.
  std::vector<CopyRequest> jobs_;
  std::atomic<uint32_t> pushed_ = 0;
  std::atomic<uint32_t> taken_ = 0;
  std::atomic<bool> stopping_ = false;
  std::vector<std::jthread> threads_;  // Last, so that they are joined first.
};

}  // namespace streamlab::prefetch

#endif  // STREAMLAB_COMMON_PREFETCH_STAGER_H_
