#include "python/check/script_checker.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <iterator>
#include <limits>
#include <set>
#include <span>
#include <utility>
#include <vector>

namespace streamlab::check {
namespace {

// PyTorch keeps allocations of up to this size in a pool apart from the rest.
constexpr int64_t kSmallBytes = 1 << 20;

// The checker's numbers have room for things of our own between the caller's:
//
// - Each pool is a host thread that waits for its stream at every free. Its
//   clock is the work that may still be using the memory that it hands out.
// - Each buffer has a shadow, which a thread touches as it issues work. Two
//   threads race on the shadow if either could have issued first.
// - Event 0 carries an order from one lane to another.
int ThreadLane(int thread) { return 2 * thread; }
int PoolLane(int pool) { return 2 * pool + 1; }
int Contents(int buffer) { return 2 * buffer; }
int Shadow(int buffer) { return 2 * buffer + 1; }
constexpr int kOwnEvent = 0;
int CallersEvent(int event) { return event + 1; }

// The id of a step that no site made.
constexpr int kNoSite = -1;

bool Follows(const Clock& clock, const Clock& other) {
  for (size_t lane = 0; lane < other.size(); ++lane) {
    if (CountOf(clock, lane) < other[lane]) return false;
  }
  return true;
}

}  // namespace

int ScriptChecker::Allocate(int site, int thread, int stream, int64_t bytes) {
  const int pool = 2 * (stream + 1) + (bytes > kSmallBytes ? 1 : 0);
  for (const int freed : std::exchange(freed_[pool], {})) {
    Reuse(freed, site, thread);
  }
  if (spare_buffers_.empty()) {
    spare_buffers_.push_back(static_cast<int>(buffers_.size()));
    buffers_.emplace_back();
  }
  const int buffer = spare_buffers_.back();
  spare_buffers_.pop_back();
  buffers_[buffer] = {.origin = site,
                      .home = stream,
                      .pool = pool,
                      .thread = thread,
                      .handovers = handovers_[thread]};
  Add({.kind = Step::Kind::kAllocate,
       .id = site,
       .thread = PoolLane(pool),
       .buffer = Contents(buffer)});

  if (const auto found = waiting_.find(site); found != waiting_.end()) {
    const Clock& host = ClockOf(ThreadLane(thread), kNoStream);
    std::erase_if(found->second,
                  [&](const Waiting& one) { return Follows(host, one.clock); });
    if (found->second.size() >= kMostWaiting) {
      Report({.kind = Finding::Kind::kMemoryGrowth,
              .earlier = found->second.back().site,
              .later = site,
              .buffer = buffer,
              .origin = site});
    }
  }
  return buffer;
}

void ScriptChecker::Free(int buffer, int thread) {
  Buffer& freed = buffers_[buffer];
  if (freed.home != kNoStream) {
    Order(ThreadLane(thread), freed.home, PoolLane(freed.pool), kNoStream);
  }
  if (freed.home == kNoStream || freed.foreign_site == kNoSite) {
    freed.unrecorded.emplace();
    return Reuse(buffer, kNoSite, thread);
  }
  // A write on a recorded stream conflicts with just those uses which that
  // stream hasn't waited for.
  const Range whole = {.buffer = Contents(buffer),
                       .count = std::numeric_limits<int64_t>::max() / 2};
  for (const int stream : freed.recorded) {
    std::deque<Waiting>& waiting = waiting_[freed.origin];
    waiting.push_back(
        {ClockOf(ThreadLane(thread), stream), freed.foreign_site});
    if (waiting.size() > kMostWaiting) waiting.pop_front();
    std::set<int> left;
    for (const Fault& fault :
         Add({.id = kNoSite,
              .thread = ThreadLane(thread),
              .stream = stream,
              .accesses = {{whole, Access::Mode::kWrite}}})) {
      if (fault.kind == Fault::Kind::kRace &&
          (!freed.unrecorded || freed.unrecorded->contains(fault.other))) {
        left.insert(fault.other);
      }
    }
    left.erase(kNoSite);
    freed.unrecorded = std::move(left);
  }
  // A wait may yet come before the pool next allocates.
  freed_[freed.pool].push_back(buffer);
}

void ScriptChecker::Reuse(int buffer, int site, int thread) {
  const Buffer& freed = buffers_[buffer];
  Step step = {.kind = Step::Kind::kFree,
               .thread = ThreadLane(thread),
               .stream = freed.home,
               .buffer = Contents(buffer)};
  for (const Fault& fault : Add(step)) {
    if (freed.unrecorded && !freed.unrecorded->contains(fault.other)) continue;
    Report({.kind = Finding::Kind::kFreedEarly,
            .earlier = fault.other,
            .later = site,
            .earlier_writes = fault.other_mode == Access::Mode::kWrite,
            .buffer = buffer,
            .origin = freed.origin});
  }
  step.buffer = Shadow(buffer);
  if (freed.is_shared) Add(step);
  spare_buffers_.push_back(buffer);
}

void ScriptChecker::RecordStream(int buffer, int stream) {
  if (stream != buffers_[buffer].home) buffers_[buffer].recorded.insert(stream);
}

void ScriptChecker::Work(int site, int thread, int stream,
                         std::span<const TensorUse> uses) {
  if (std::ssize(site_streams_) <= site) site_streams_.resize(site + 1);
  site_streams_[site] = stream;
  TakeTurns(thread, stream);
  Step work = {.id = site, .thread = ThreadLane(thread), .stream = stream};
  Step issue = {.id = site, .thread = ThreadLane(thread)};
  for (const TensorUse& use : uses) {
    Buffer& buffer = buffers_[use.buffer];
    if (stream != buffer.home) buffer.foreign_site = site;
    // However another thread came by a tensor, that was after it was made. So
    // the shadow starts once that may have happened.
    if ((thread != buffer.thread || handovers_[thread] != buffer.handovers) &&
        !std::exchange(buffer.is_shared, true)) {
      Add({.kind = Step::Kind::kAllocate,
           .thread = PoolLane(0),
           .buffer = Shadow(use.buffer)});
    }
    const auto mode = use.writes ? Access::Mode::kWrite : Access::Mode::kRead;
    for (Range bytes : ByteRanges(Contents(use.buffer), use.layout)) {
      work.accesses.push_back({bytes, mode});
      bytes.buffer = Shadow(use.buffer);
      if (buffer.is_shared && stream != kNoStream) {
        issue.accesses.push_back({bytes, mode});
      }
    }
  }
  Judge(work, Add(work));
  if (!issue.accesses.empty()) Judge(issue, Add(issue));
}

void ScriptChecker::Judge(const Step& step, const std::vector<Fault>& faults) {
  const int stream = site_streams_[step.id];
  for (const Fault& fault : faults) {
    const int buffer = fault.buffer / 2;
    Finding finding = {
        .earlier = fault.other,
        .later = step.id,
        .earlier_writes = fault.other_mode == Access::Mode::kWrite,
        .later_writes =
            step.accesses[fault.access].mode == Access::Mode::kWrite,
        .buffer = buffer,
        .origin = buffers_[buffer].origin};
    if (fault.kind == Fault::Kind::kUsedEarly) {
      // A race with the work that filled the buffer says the same more plainly.
      if (std::ranges::any_of(faults, [&](const Fault& other) {
            return other.kind == Fault::Kind::kRace &&
                   other.buffer == fault.buffer;
          })) {
        continue;
      }
      finding.kind = Finding::Kind::kUsedEarly;
    } else if (site_streams_[fault.other] == stream) {
      continue;  // What threads do to each other alone is no matter of streams.
    } else if (fault.buffer == Shadow(buffer)) {
      finding.kind = Finding::Kind::kUnorderedThreads;
    } else if (stream == kNoStream || site_streams_[fault.other] == kNoStream) {
      finding.kind = Finding::Kind::kHostRace;
    }
    Report(finding);
  }
}

void ScriptChecker::Record(int thread, int stream, int event) {
  if (stream == kNoStream) ++handovers_[thread];
  TakeTurns(thread, stream);
  Add({.kind = Step::Kind::kRecord,
       .thread = ThreadLane(thread),
       .stream = stream,
       .event = CallersEvent(event)});
  events_[event] = ClockOf(ThreadLane(thread), stream);
}

void ScriptChecker::Wait(int thread, int stream, int event) {
  TakeTurns(thread, stream);
  Add({.kind = Step::Kind::kWait,
       .thread = ThreadLane(thread),
       .stream = stream,
       .event = CallersEvent(event)});
}

void ScriptChecker::WaitForStream(int thread, int stream) {
  TakeTurns(thread, stream);
  Order(ThreadLane(thread), stream, ThreadLane(thread), kNoStream);
}

void ScriptChecker::WaitForCard(int thread) {
  for (const int stream : streams_) {
    Order(ThreadLane(thread), stream, ThreadLane(thread), kNoStream);
  }
}

bool ScriptChecker::HasSeen(int thread, int event) {
  return Follows(ClockOf(ThreadLane(thread), kNoStream), events_[event]);
}

Finding ScriptChecker::TakeFinding() {
  const Finding finding = findings_.front();
  findings_.pop_front();
  return finding;
}

std::vector<Fault> ScriptChecker::Add(const Step& step) {
  clocks_.Advance(step);
  return checker_.Add(step);
}

const Clock& ScriptChecker::ClockOf(int lane_thread, int stream) {
  // A free moves no clock on.
  return clocks_.of_lane(clocks_.Advance(
      {.kind = Step::Kind::kFree, .thread = lane_thread, .stream = stream}));
}

void ScriptChecker::Order(int from_thread, int from_stream, int to_thread,
                          int to_stream) {
  Add({.kind = Step::Kind::kRecord,
       .thread = from_thread,
       .stream = from_stream,
       .event = kOwnEvent});
  Add({.kind = Step::Kind::kWait,
       .thread = to_thread,
       .stream = to_stream,
       .event = kOwnEvent});
}

// Notes a stream's use, and gives it the waits that the legacy default stream
// implies.
void ScriptChecker::TakeTurns(int thread, int stream) {
  if (stream == kNoStream) return;
  streams_.insert(stream);
  const int lane = ThreadLane(thread);
  if (blocking_.contains(stream)) Order(lane, 0, lane, stream);
  if (stream != 0) return;
  for (const int other : blocking_) Order(lane, other, lane, 0);
}

void ScriptChecker::Report(const Finding& finding) {
  if (reported_.emplace(finding.kind, finding.earlier, finding.later).second) {
    findings_.push_back(finding);
  }
}

}  // namespace streamlab::check
