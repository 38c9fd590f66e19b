#include "python/prefetcher/handoff.h"

#include <algorithm>
#include <chrono>
#include <functional>
#include <mutex>
#include <optional>
#include <span>
#include <thread>
#include <utility>

#include "common/base/clock.h"
#include "common/base/status_macros.h"
#include "common/prefetch/engine.h"

namespace streamlab::prefetch {
namespace {

// Pieces come a fraction of a millisecond apart, and waking a thread for each
// would take much of that.
constexpr double kSpinMs = 1;

absl::Status WaitForAll(Prefetcher& prefetcher) {
  const int64_t count = prefetcher.submitted();
  return count == 0 ? absl::OkStatus() : prefetcher.Wait(count - 1);
}

}  // namespace

absl::Status Handoff::Offer(const Prefetcher::Piece& piece) {
  piece_ = piece;
  state_ = State::kOffered;
  Notify();
  while (!Await([&] { return state_ == State::kDone || stopping_; }, 1e3)) {
  }
  return state_ == State::kDone ? absl::OkStatus()
                                : absl::CancelledError("the caller stopped");
}

void Handoff::Start(std::function<absl::Status()> submit) {
  over_ = stopping_ = false;
  submitter_ = std::thread([this, submit = std::move(submit)] {
    status_ = submit();
    over_ = true;
    Notify();
  });
}

std::optional<Prefetcher::Piece> Handoff::Next(double timeout_ms) {
  if (state_ == State::kTaken) {
    state_ = State::kDone;
    Notify();
  }
  Await([&] { return state_ == State::kOffered || over_; }, timeout_ms);
  if (state_ != State::kOffered) return std::nullopt;
  state_ = State::kTaken;
  return piece_;
}

absl::Status Handoff::Finish() {
  stopping_ = true;
  Notify();
  if (submitter_.joinable()) submitter_.join();
  return status_;
}

bool Handoff::Await(absl::FunctionRef<bool()> condition, double timeout_ms) {
  for (const double end_ms = NowMs() + kSpinMs; NowMs() < end_ms;) {
    if (condition()) return true;
    std::this_thread::yield();
  }
  std::unique_lock lock(mutex_);
  return changed_.wait_for(
      lock, std::chrono::duration<double, std::milli>(timeout_ms), condition);
}

// The lock keeps this from falling between a waiter's test and its sleep.
void Handoff::Notify() {
  const std::lock_guard lock(mutex_);
  changed_.notify_all();
}

absl::Status RunItems(Prefetcher& prefetcher,
                      std::span<const Prefetcher::Item> items) {
  for (const Prefetcher::Item& item : items) {
    if (prefetcher.Submit(item).ok()) continue;
    RETURN_IF_ERROR(WaitForAll(prefetcher));
    RETURN_IF_ERROR(prefetcher.Submit(item));
  }
  return WaitForAll(prefetcher);
}

int StagingThreadsBesidePython(int cores) {
  return std::clamp(cores - std::max(2, cores / 4), 1, kMaxHostThreads);
}

}  // namespace streamlab::prefetch
