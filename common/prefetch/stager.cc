#include "common/prefetch/stager.h"

#include <emmintrin.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <mutex>

namespace streamlab::prefetch {
namespace {

// Small enough to share one batch among the threads.
constexpr int64_t kJobBytes = 512 << 10;
constexpr size_t kUsualJobs = 4096;

// An ordinary store first reads its cache line, and then pushes the staging
// memory out of the caches. These do neither.
void CopyPastCaches(std::byte* to, const std::byte* from, int64_t bytes) {
  constexpr int64_t kLine = 64;
  constexpr int64_t kReadAhead = 2048;
  const int64_t head = std::min(
      bytes, static_cast<int64_t>(-reinterpret_cast<uintptr_t>(to) % kLine));
  const int64_t end = head + (bytes - head) / kLine * kLine;
  std::memcpy(to, from, head);
  for (int64_t line = head; line < end; line += kLine) {
    _mm_prefetch(from + std::min(line + kReadAhead, end), _MM_HINT_T0);
#pragma GCC unroll 4
    for (int64_t i = line; i < line + kLine; i += sizeof(__m128i)) {
      _mm_stream_si128(
          reinterpret_cast<__m128i*>(to + i),
          _mm_loadu_si128(reinterpret_cast<const __m128i*>(from + i)));
    }
  }
  std::memcpy(to + end, from + end, bytes - end);
  _mm_sfence();
}

// ThreadSanitizer can't see those stores.
#ifdef __SANITIZE_THREAD__
constexpr bool kMayPassCaches = false;
#else
constexpr bool kMayPassCaches = true;
#endif

}  // namespace

Stager::Stager(int threads, int slots) : pending_(slots) {
  jobs_.reserve(kUsualJobs);
  for (int i = 0; i < threads; ++i) threads_.emplace_back([this] { Serve(); });
}

Stager::~Stager() {
  const std::lock_guard lock(mutex_);
  stopping_ = true;
  wake_.notify_all();
}

void Stager::Copy(int slot, Reader reader, std::byte* to, const std::byte* from,
                  int64_t bytes) {
  {
    const std::lock_guard lock(mutex_);
    if (2 * next_ >= jobs_.size()) {
      jobs_.erase(jobs_.begin(), jobs_.begin() + static_cast<ptrdiff_t>(next_));
      next_ = 0;
    }
    for (int64_t done = 0; done < bytes; done += kJobBytes) {
      ++pending_[slot];
      jobs_.push_back({to + done, from + done,
                       std::min(kJobBytes, bytes - done), slot, reader});
    }
  }
  wake_.notify_one();
}

void Stager::Serve() {
  while (true) {
    std::unique_lock lock(mutex_);
    wake_.wait(lock, [&] { return stopping_ || next_ < jobs_.size(); });
    if (stopping_) return;
    const CopyRequest job = jobs_[next_++];
    const bool more = next_ < jobs_.size();
    lock.unlock();
    // Threads wake each other, which spares the one that issues to the card.
    if (more) wake_.notify_one();
    if (kMayPassCaches && job.reader == Reader::kCaller) {
      CopyPastCaches(job.to, job.from, job.bytes);
    } else {
      std::memcpy(job.to, job.from, job.bytes);
    }
    --pending_[job.slot];
  }
}

}  // namespace streamlab::prefetch
