#include "common/prefetch/engine.h"

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <exception>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <thread>
#include <utility>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "common/base/clock.h"
#include "common/base/parallel.h"
#include "common/base/status_macros.h"

namespace streamlab::prefetch {

namespace {

using Stage = Link::Stage;

// The issuing thread polls. After this long without progress it naps too.
constexpr double kSpinMs = 1;
constexpr std::chrono::microseconds kNap(50);

constexpr int64_t kFewBatches = 3;

// The engine whose issuing thread this is.
thread_local const Engine* dispatching_for = nullptr;

int HostThreads(const Limits& limits, int wanted) {
  if (limits.staging_bytes == 0) return 0;
  // The caller and the issuing thread need a core each.
  return wanted > 0 ? wanted
                    : std::clamp(UsableCores() - 2, 1, kMaxHostThreads);
}

}  // namespace

Engine::Engine(const Limits& limits, int host_threads,
               std::unique_ptr<Link> link, Work work, Issuer issuer)
    : options_{.device_bytes = limits.device_bytes,
               .pinned_bytes = limits.pinned_bytes(),
               .piece_bytes = limits.piece_bytes,
               .host_threads = HostThreads(limits, host_threads)},
      work_(std::move(work)),
      issuer_(issuer),
      link_(std::move(link)),
      stager_(std::in_place, options_.host_threads, limits),
      planner_(limits) {
  if (issuer == Issuer::kOwnThread) {
    dispatcher_ = std::thread([this] { Dispatch(); });
  }
}

Engine::~Engine() {
  Cancel();
  Shut().IgnoreError();
}

absl::Status Engine::CheckCaller() const {
  if (dispatching_for != this) return absl::OkStatus();
  return absl::FailedPreconditionError(
      "the work function can't call its prefetcher, which would wait for it");
}

absl::Status Engine::CheckRunning() {
  RETURN_IF_ERROR(CheckCaller());
  std::unique_lock lock(mutex_);
  if (status_.ok()) {
    return closing_ ? absl::FailedPreconditionError("the prefetcher is closed")
                    : absl::OkStatus();
  }
  lock.unlock();
  return Shut();
}

// It takes as long to wake as some megabytes take to cross the bus. So the
// caller starts the first batch, while it holds the lock.
void Engine::WakeDispatcher(std::unique_lock<std::mutex>& lock) {
  if (issuer_ == Issuer::kCaller) {
    DispatchUntil(
        lock, [&] { return !status_.ok() || issued_ == planner_.sealed(); });
    return;
  }
  if (std::exchange(idle_, false) && status_.ok()) {
    planner_.Flush();
    if (staging_ < planner_.sealed()) {
      StageIn();
      if (stager_->Done(planner_.SlotOf(uploaded_))) status_.Update(Upload());
    }
  }
  has_work_.notify_one();
}

// Returns once another batch has finished, or the engine has stopped. With few
// in flight, the bus would be idle before a sleeping caller woke.
void Engine::AwaitBatch(std::unique_lock<std::mutex>& lock) {
  const int64_t finished = finished_batches_;
  const auto has_moved = [&] {
    return !status_.ok() || finished_batches_ > finished;
  };
  if (issuer_ == Issuer::kCaller) DispatchUntil(lock, has_moved);
  if (!has_moved() && planner_.sealed() - finished <= kFewBatches) {
    lock.unlock();
    for (const double end_ms = NowMs() + kSpinMs;
         finished_batches_ == finished && NowMs() < end_ms;) {
      std::this_thread::yield();
    }
    while (!lock.try_lock()) std::this_thread::yield();
  }
  has_progressed_.wait(lock, has_moved);
}

// Does the issuing thread's job on the caller's.
void Engine::DispatchUntil(std::unique_lock<std::mutex>& lock,
                           absl::FunctionRef<bool()> is_done) {
  if (status_.ok()) planner_.Flush();
  const Engine* const outer = std::exchange(dispatching_for, this);
  while (!is_done()) {
    const bool stopped = !status_.ok();
    const int64_t sealed = planner_.sealed();
    lock.unlock();
    if (!Advance(sealed, stopped)) std::this_thread::yield();
    lock.lock();
  }
  dispatching_for = outer;
}

absl::Status Engine::Submit(const Item& item) {
  RETURN_IF_ERROR(CheckRunning());
  Pinned pinned;
  ASSIGN_OR_RETURN(pinned.input, link_->IsPinned(item.input));
  ASSIGN_OR_RETURN(pinned.output, link_->IsPinned(item.output));
  std::unique_lock lock(mutex_);
  RETURN_IF_ERROR(planner_.Admit(item, pinned));
  while (status_.ok() && !planner_.Place()) {
    WakeDispatcher(lock);
    if (finished_batches_ == planner_.retired()) AwaitBatch(lock);
    if (status_.ok()) planner_.Retire();
  }
  WakeDispatcher(lock);
  lock.unlock();
  return CheckRunning();
}

absl::Status Engine::Wait(int64_t item) {
  RETURN_IF_ERROR(CheckRunning());
  std::unique_lock lock(mutex_);
  if (item < 0 || item >= planner_.admitted()) {
    return absl::InvalidArgumentError(absl::StrCat("there is no item ", item,
                                                   "; ", planner_.admitted(),
                                                   " have been submitted"));
  }
  while (status_.ok() && finished_items_ <= item) AwaitBatch(lock);
  while (planner_.retired() < finished_batches_) planner_.Retire();
  lock.unlock();
  return CheckRunning();
}

absl::StatusOr<void*> Engine::AddressOf(int64_t item) {
  RETURN_IF_ERROR(CheckRunning());
  const std::lock_guard lock(mutex_);
  const std::optional<int64_t> offset = planner_.Kept(item);
  if (!offset) {
    return absl::InvalidArgumentError(
        absl::StrCat("item ", item, " wasn't kept, or has been released"));
  }
  return static_cast<void*>(*offset < 0 ? nullptr : link_->device() + *offset);
}

absl::StatusOr<void*> Engine::Result(int64_t item) {
  RETURN_IF_ERROR(Wait(item));
  return AddressOf(item);
}

absl::Status Engine::Release(int64_t item, CUstream_st* last_user) {
  RETURN_IF_ERROR(Wait(item));
  return Return(item, last_user);
}

absl::StatusOr<void*> Engine::Borrow(int64_t item, CUstream_st* user) {
  CHECK(issuer_ == Issuer::kCaller && !work_);
  ASSIGN_OR_RETURN(void* const address, AddressOf(item));
  if (item < finished_items_) return address;
  int64_t batch = finished_batches_;
  while (planner_.batch(batch).items_done <= item) ++batch;
  RETURN_IF_ERROR(link_->AfterUpload(planner_.SlotOf(batch), user));
  return address;
}

absl::Status Engine::Return(int64_t item, CUstream_st* last_user) {
  RETURN_IF_ERROR(AddressOf(item).status());
  // Every batch starts with the upload stage, so this holds back all its
  // stages.
  RETURN_IF_ERROR(link_->UploadAfter(last_user));
  const std::lock_guard lock(mutex_);
  planner_.Release(item);
  return absl::OkStatus();
}

void Engine::Cancel() { Stop(absl::CancelledError("cancelled")); }

void Engine::Stop(const absl::Status& reason) {
  const std::lock_guard lock(mutex_);
  if (!closing_) status_.Update(reason);
  has_progressed_.notify_all();
}

absl::Status Engine::Close() {
  RETURN_IF_ERROR(CheckCaller());
  if (const int64_t count = submitted(); count > 0) {
    Wait(count - 1).IgnoreError();  // Shut reports it.
  }
  return Shut();
}

absl::Status Engine::Shut() {
  std::unique_lock lock(mutex_);
  if (!std::exchange(closing_, true)) {
    if (issuer_ == Issuer::kCaller) {
      DispatchUntil(lock, [&] { return finished_batches_ == issued_; });
    }
    has_work_.notify_one();
    lock.unlock();
    if (dispatcher_.joinable()) dispatcher_.join();
    stager_.reset();
    link_.reset();
    lock.lock();
  }
  if (status_.ok()) return status_;
  return {status_.code(),
          absl::StrCat(status_.message(), "; the first ", finished_items_,
                       " of ", planner_.admitted(), " items finished")};
}

int64_t Engine::submitted() const {
  const std::lock_guard lock(mutex_);
  return planner_.admitted();
}

int64_t Engine::finished() const {
  const std::lock_guard lock(mutex_);
  return finished_items_;
}

void Engine::Dispatch() {
  dispatching_for = this;
  Stop(link_->Attach());
  double progressed_ms = NowMs();
  while (true) {
    std::unique_lock lock(mutex_);
    const bool stopped = !status_.ok();
    // Small items gather in the open batch only while the card has other work.
    if (!stopped && issued_ == planner_.sealed() && issued_ - landed_ < 2) {
      planner_.Flush();
    }
    const int64_t sealed = planner_.sealed();
    if (finished_batches_ == (stopped ? issued_ : sealed)) {
      if (closing_) return;
      idle_ = true;
      has_work_.wait(lock);
      idle_ = false;
      continue;
    }
    lock.unlock();
    if (Advance(sealed, stopped)) {
      progressed_ms = NowMs();
    } else if (NowMs() - progressed_ms < kSpinMs) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(kNap);
    }
  }
}

// Moves the oldest batch of each stage on if it can, and says whether any
// moved.
bool Engine::Advance(int64_t sealed, bool stopped) {
  const int64_t before = staging_ + issued_ + landed_ + finished_batches_;
  if (!stopped && staging_ < sealed) StageIn();
  if (const int slot = planner_.SlotOf(issued_);
      !stopped && issued_ < staging_ && stager_->Done(slot)) {
    const absl::Status status = Issue(planner_.batch(issued_), slot);
    if (status.ok()) {
      ++issued_;
    } else {
      Stop(status);
    }
  }
  if (const int slot = planner_.SlotOf(landed_); landed_ < issued_) {
    const absl::StatusOr<bool> has_landed = link_->IsDownloadDone(slot);
    if (!has_landed.ok()) {
      Stop(has_landed.status());
      issued_ = landed_;  // Nothing more will land.
    } else if (*has_landed) {
      for (const Transfer& out : Downloads(planner_.batch(landed_++))) {
        if (!out.staged()) continue;
        stager_->Copy(slot, Stager::Reader::kCaller, out.host,
                      link_->staging() + out.staging, out.bytes);
      }
    }
  }
  if (finished_batches_ < landed_ &&
      stager_->Done(planner_.SlotOf(finished_batches_))) {
    const std::lock_guard lock(mutex_);
    finished_items_ =
        std::min(failed_item_, planner_.batch(finished_batches_++).items_done);
    has_progressed_.notify_one();
  }
  return staging_ + issued_ + landed_ + finished_batches_ != before;
}

void Engine::StageIn() {
  for (const Transfer& in : planner_.batch(staging_).uploads) {
    if (!in.staged()) continue;
    stager_->Copy(planner_.SlotOf(staging_), Stager::Reader::kCard,
                  link_->staging() + in.staging, in.host, in.bytes);
  }
  ++staging_;
}

absl::Status Engine::Upload() {
  const int64_t number = uploaded_++;
  return IssueCopies(Stage::kUpload, planner_.batch(number).uploads,
                     planner_.SlotOf(number));
}

// If the work fails, the items before that one still come back.
absl::Status Engine::Issue(const Batch& batch, int slot) {
  if (uploaded_ == issued_) RETURN_IF_ERROR(Upload());
  for (const Launch& launch : batch.launches) {
    if (const absl::Status status = RunWork(launch); !status.ok()) {
      failed_item_ = launch.item;
      Stop({status.code(), absl::StrCat("the work on item ", launch.item,
                                        " failed: ", status.message())});
      break;
    }
  }
  RETURN_IF_ERROR(link_->EndStage(Stage::kWork, slot));
  return IssueCopies(Stage::kDownload, Downloads(batch), slot);
}

absl::Status Engine::IssueCopies(Stage stage,
                                 std::span<const Transfer> transfers,
                                 int slot) {
  absl::Status status;
  ForEachCopy(transfers, [&](const Transfer& copy) {
    std::byte* to = link_->device() + copy.device;
    std::byte* from =
        copy.staged() ? link_->staging() + copy.staging : copy.host;
    if (stage == Stage::kDownload) std::swap(to, from);
    if (status.ok()) status = link_->Copy(stage, to, from, copy.bytes);
  });
  return status.ok() ? link_->EndStage(stage, slot) : status;
}

absl::Status Engine::RunWork(const Launch& launch) {
  if (!work_) return absl::OkStatus();
  // We throw nothing, but Thrust does, and nobody else could catch it here.
  try {
    RETURN_IF_ERROR(work_({.data = link_->device() + launch.device,
                           .bytes = launch.bytes,
                           .item = launch.item,
                           .offset = launch.offset},
                          link_->StreamOf(Stage::kWork)));
    return link_->CheckLaunches();
  } catch (const std::exception& error) {
    return absl::UnknownError(error.what());
  } catch (...) {
    return absl::UnknownError("it threw an exception");
  }
}

std::span<const Transfer> Engine::Downloads(const Batch& batch) const {
  return {batch.downloads.begin(),
          std::ranges::lower_bound(batch.downloads, failed_item_, {},
                                   &Transfer::item)};
}

}  // namespace streamlab::prefetch
