// The Engine is the implementation of Prefetcher. It carries out the planner's
// batches of transfers through a Link.

#ifndef STREAMLAB_COMMON_PREFETCH_ENGINE_H_
#define STREAMLAB_COMMON_PREFETCH_ENGINE_H_

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <limits>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <thread>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "common/prefetch/link.h"
#include "common/prefetch/planner.h"
#include "common/prefetch/prefetcher.h"
#include "common/prefetch/stager.h"

namespace streamlab::prefetch {

// The most that stage by default. More only wait for memory.
inline constexpr int kMaxHostThreads = 16;

// The caller's thread fills batches, and the issuing thread moves them through
// their stages. By default that is the engine's own, and works while the caller
// is busy elsewhere.
class Engine final : public Prefetcher {
 public:
  // Which thread is the issuing one. With kCaller, Submit issues each item at
  // once, and items finish only while the caller waits. That suits uploads from
  // pinned memory, which need nothing more of the host, when the caller is busy
  // with launches that a polling thread would slow.
  enum class Issuer { kOwnThread, kCaller };

  // `host_threads` is as in the options.
  Engine(const Limits& limits, int host_threads, std::unique_ptr<Link> link,
         Work work, Issuer issuer = Issuer::kOwnThread);
  ~Engine() override;

  absl::Status Submit(const Item& item) override;
  absl::Status Wait(int64_t item) override;
  absl::StatusOr<void*> Result(int64_t item) override;
  absl::Status Release(int64_t item, CUstream_st* last_user) override;
  void Cancel() override;
  absl::Status Close() override;
  int64_t submitted() const override;
  int64_t finished() const override;
  const Options& options() const override { return options_; }

  // These are Result and Release with no wait on the host, which can so run
  // ahead of the bus. Borrow makes `user` wait for the upload instead. They
  // need Issuer::kCaller, no work function, and an item with no output.
  absl::StatusOr<void*> Borrow(int64_t item, CUstream_st* user);
  absl::Status Return(int64_t item, CUstream_st* last_user);

 private:
  // On the caller's thread.
  absl::StatusOr<void*> AddressOf(int64_t item);
  absl::Status CheckCaller() const;
  absl::Status CheckRunning();
  absl::Status Shut();
  void WakeDispatcher(std::unique_lock<std::mutex>& lock);
  void AwaitBatch(std::unique_lock<std::mutex>& lock);
  void DispatchUntil(std::unique_lock<std::mutex>& lock,
                     absl::FunctionRef<bool()> is_done);

  // On the issuing thread.
  void Dispatch();
  bool Advance(int64_t sealed, bool stopped);
  void StageIn();
  absl::Status Upload();
  absl::Status Issue(const Batch& batch, int slot);
  absl::Status IssueCopies(Link::Stage stage,
                           std::span<const Transfer> transfers, int slot);
  absl::Status RunWork(const Launch& launch);
  std::span<const Transfer> Downloads(const Batch& batch) const;

  // On any thread. The first reason stands.
  void Stop(const absl::Status& reason);

  const Options options_;
  const Work work_;
  const Issuer issuer_;
  std::unique_ptr<Link> link_;  // Null once closed.
  std::optional<Stager> stager_;

  // How many batches have got so far. These are the issuing thread's, unless it
  // is idle.
  int64_t staging_ = 0;
  int64_t uploaded_ = 0;
  int64_t issued_ = 0;
  int64_t landed_ = 0;
  int64_t failed_item_ = std::numeric_limits<int64_t>::max();

  mutable std::mutex mutex_;  // Guards what follows, but for sealed batches.
  std::condition_variable has_work_;
  std::condition_variable has_progressed_;
  Planner planner_;
  std::atomic<int64_t> finished_batches_ = 0;  // The caller polls it unlocked.
  int64_t finished_items_ = 0;
  absl::Status status_;  // Why it stopped.
  bool closing_ = false;
  bool idle_ = false;  // The issuing thread sleeps, with nothing in flight.

  std::thread dispatcher_;  // It is the issuing thread, unless the caller is.
};

}  // namespace streamlab::prefetch

#endif  // STREAMLAB_COMMON_PREFETCH_ENGINE_H_
