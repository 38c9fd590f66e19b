// This link has no card behind it, and serves to test the engine's threads.

#ifndef STREAMLAB_COMMON_PREFETCH_TEST_LINK_H_
#define STREAMLAB_COMMON_PREFETCH_TEST_LINK_H_

#include <array>
#include <atomic>
#include <condition_variable>
#include <cstring>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "common/prefetch/link.h"
#include "common/prefetch/planner.h"

namespace streamlab::prefetch {

// Does each thing as it is issued.
class InstantLink : public Link {
 public:
  explicit InstantLink(const Limits& limits,
                       std::span<const std::byte> pinned = {})
      : pinned_(pinned),
        device_(limits.device_bytes),
        staging_(limits.pinned_bytes()) {}

  std::byte* device() const override { return device_.data(); }
  std::byte* staging() const override { return staging_.data(); }
  CUstream_st* StreamOf(Stage) const override { return nullptr; }
  absl::StatusOr<bool> IsPinned(std::span<const std::byte> buffer) override {
    return buffer.data() >= pinned_.data() &&
           buffer.data() + buffer.size() <= pinned_.data() + pinned_.size();
  }
  absl::Status UploadAfter(CUstream_st*) override { return absl::OkStatus(); }
  absl::Status AfterUpload(int, CUstream_st*) override {
    return absl::OkStatus();
  }
  absl::Status Attach() override { return absl::OkStatus(); }
  absl::Status Copy(Stage, std::byte* to, const std::byte* from,
                    int64_t bytes) override {
    std::memcpy(to, from, bytes);
    return absl::OkStatus();
  }
  absl::Status CheckLaunches() override { return absl::OkStatus(); }
  absl::Status EndStage(Stage, int) override { return absl::OkStatus(); }
  absl::StatusOr<bool> IsDownloadDone(int) override { return true; }

 private:
  std::span<const std::byte> pinned_;
  mutable std::vector<std::byte> device_;
  mutable std::vector<std::byte> staging_;
};

// A thread that does what it is given, in order.
class Lane {
 public:
  ~Lane() { Add(nullptr); }

  void Add(std::function<void()> task) {
    const std::lock_guard lock(mutex_);
    tasks_.push_back(std::move(task));
    wake_.notify_one();
  }

 private:
  void Serve() {
    while (true) {
      std::unique_lock lock(mutex_);
      wake_.wait(lock, [&] { return !tasks_.empty(); });
      const std::function<void()> task = std::move(tasks_.front());
      tasks_.pop_front();
      lock.unlock();
      if (!task) return;
      task();
    }
  }

  std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<std::function<void()>> tasks_;
  std::jthread thread_{[this] { Serve(); }};
};

// Each stream is a Lane, so ThreadSanitizer sees the card's accesses too.
class ThreadedLink : public InstantLink {
 public:
  using InstantLink::InstantLink;

  CUstream_st* StreamOf(Stage stage) const override {
    return reinterpret_cast<CUstream_st*>(&lanes_[static_cast<int>(stage)]);
  }
  absl::Status Copy(Stage stage, std::byte* to, const std::byte* from,
                    int64_t bytes) override {
    lanes_[static_cast<int>(stage)].Add([=] { std::memcpy(to, from, bytes); });
    return absl::OkStatus();
  }
  absl::Status EndStage(Stage stage, int slot) override {
    const int lane = static_cast<int>(stage);
    const int turn = ++ended_[slot];
    std::atomic<int>* reached = &reached_[slot];
    lanes_[lane].Add([=] { *reached = turn; });
    if (stage == Stage::kDownload) return absl::OkStatus();
    lanes_[lane + 1].Add([=] {
      while (*reached < turn) std::this_thread::yield();
    });
    return absl::OkStatus();
  }
  // A stream is a Lane, and null stands for the host.
  absl::Status UploadAfter(CUstream_st* stream) override {
    if (stream == nullptr) return absl::OkStatus();
    const auto is_over = std::make_shared<std::atomic<bool>>();
    reinterpret_cast<Lane*>(stream)->Add([=] { *is_over = true; });
    lanes_[0].Add([=] {
      while (!*is_over) std::this_thread::yield();
    });
    return absl::OkStatus();
  }
  absl::Status AfterUpload(int slot, CUstream_st* stream) override {
    const int turn = ended_[slot] - 2;  // All three stages have been ended.
    reinterpret_cast<Lane*>(stream)->Add([reached = &reached_[slot], turn] {
      while (*reached < turn) std::this_thread::yield();
    });
    return absl::OkStatus();
  }
  absl::StatusOr<bool> IsDownloadDone(int slot) override {
    if (faulted) return absl::InternalError("the card has faulted");
    return reached_[slot] == ended_[slot];
  }

  std::atomic<bool> faulted = false;

 private:
  std::array<int, 32> ended_ = {};  // By slot, the stages issued and reached.
  std::array<std::atomic<int>, 32> reached_ = {};
  mutable std::array<Lane, 3> lanes_;
};

}  // namespace streamlab::prefetch

#endif  // STREAMLAB_COMMON_PREFETCH_TEST_LINK_H_
