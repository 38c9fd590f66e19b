#ifndef STREAMLAB_COMMON_PREFETCH_STAGER_H_
#define STREAMLAB_COMMON_PREFETCH_STAGER_H_

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <thread>
#include <vector>

namespace streamlab::prefetch {

// Copies host memory on several threads. One thread submits the copies.
class Stager {
 public:
  // Who reads a copy. The card does so at once, and best from the CPU's caches.
  enum class Reader { kCard, kCaller };

  // Each slot counts its own copies. It allocates nothing once its queue has
  // grown to the most copies that ever wait.
  Stager(int threads, int slots);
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

  std::vector<std::atomic<int>> pending_;  // By slot.
  std::mutex mutex_;
  std::condition_variable wake_;
  std::vector<CopyRequest> jobs_;
  size_t next_ = 0;  // The jobs before it have been taken.
  bool stopping_ = false;
  std::vector<std::jthread> threads_;  // Last, so that they are joined first.
};

}  // namespace streamlab::prefetch

#endif  // STREAMLAB_COMMON_PREFETCH_STAGER_H_
