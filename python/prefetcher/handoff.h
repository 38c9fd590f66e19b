// A Handoff passes each piece of a Prefetcher's work to the thread that called
// it from Python.

#ifndef STREAMLAB_PYTHON_PREFETCHER_HANDOFF_H_
#define STREAMLAB_PYTHON_PREFETCHER_HANDOFF_H_

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <span>
#include <thread>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "common/prefetch/prefetcher.h"

namespace streamlab::prefetch {

// Lets the caller's thread do a Prefetcher's work, while another thread submits
// the items. Python's work then has its usual thread, with that thread's modes
// and signals, and no C++ thread ever needs the GIL.
class Handoff {
 public:
  ~Handoff() { Finish().IgnoreError(); }

  // For the Prefetcher's work. Returns when the caller is done with the piece.
  absl::Status Offer(const Prefetcher::Piece& piece);

  // The rest is for the caller. Runs `submit` on a new thread.
  void Start(std::function<absl::Status()> submit);

  // Says that the last piece is done, and waits that long for another.
  std::optional<Prefetcher::Piece> Next(double timeout_ms);

  // Whether `submit` has returned.
  bool is_over() const { return over_; }

  // Returns what `submit` did. If it isn't over, the first piece that isn't
  // done fails, which stops the Prefetcher.
  absl::Status Finish();

 private:
  enum class State { kDone, kOffered, kTaken };

  bool Await(absl::FunctionRef<bool()> condition, double timeout_ms);
  void Notify();

  std::atomic<State> state_ = State::kDone;
  std::atomic<bool> over_ = false;
  std::atomic<bool> stopping_ = false;
  Prefetcher::Piece piece_;  // Written only while `state_` is kDone.
  absl::Status status_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::thread submitter_;
};

// Submits the items and waits for them. One that partly overlaps an earlier one
// starts once that has finished.
absl::Status RunItems(Prefetcher& prefetcher,
                      std::span<const Prefetcher::Item> items);

// How many threads stage pageable memory by default. They poll, and Python, its
// autograd and the submitter all stall if those leave them no cores.
int StagingThreadsBesidePython(int cores);

}  // namespace streamlab::prefetch

#endif  // STREAMLAB_PYTHON_PREFETCHER_HANDOFF_H_
