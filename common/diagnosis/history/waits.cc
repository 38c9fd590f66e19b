#include <algorithm>
#include <cstdint>
#include <functional>
#include <ranges>
#include <unordered_map>
#include <utility>
#include <vector>

#include "common/diagnosis/history/stages.h"

namespace streamlab::diagnosis {
namespace {

using Reason = Dependency::Reason;

// By this much, the host's and the card's clocks may disagree.
constexpr int64_t kClockErrorNs = 2000;

// An operation that starts this long after it could have was held up.
constexpr int64_t kHeldNs = 20'000;

// Sources are sought among the streams used last, which keeps the time linear.
constexpr size_t kRecentStreams = 40;

class WaitFinder {
 public:
  WaitFinder(const Timeline& timeline, absl::Span<const Contention> contention,
             History& history)
      : timeline_(timeline),
        contention_(contention),
        history_(history),
        action_of_(contention.size(), kNoIndex),
        thread_waits_(history.threads.size()),
        has_records_(std::ranges::count(history.actions, Action::Role::kRecord,
                                        &Action::role) > 0) {}

  void Run() {
    using enum Action::Role;
    for (now_ = 0; now_ < std::ssize(history_.actions); ++now_) {
      const Action::Role role = history_.actions[now_].role;
      if (role == kOperation) OnOperation();
      if (role == kCopyReturn) OnCopyReturn();
      if (role == kSync || role == kClosingSync) OnSync();
      if (role == kRecord) OnRecord();
      if (role == kStreamWait) OnStreamWait();
    }
    std::erase_if(history_.dependencies, [](const Dependency& dependency) {
      return dependency.source == kNoIndex;
    });
  }

 private:
  // Calls of cudaStreamWaitEvent that no operation has been matched with.
  struct PendingWaits {
    int count = 0;
    int32_t last = kNoIndex;
    bool started = false;  // An operation has taken some of them.
  };

  // All indices are those of actions.
  struct Stream {
    int32_t last() const {
      return operations.empty() ? kNoIndex : operations.back();
    }

    std::vector<int32_t> operations;
    std::vector<int32_t> recorded;    // Those that an event may stand for.
    int32_t seen_by_host = kNoIndex;  // The last that the host has waited for.
    int32_t joined = kNoIndex;        // The last that a join has waited for.
    bool unsynced = false;            // It is in `unsynced_`.
    PendingWaits waits;
    std::vector<int32_t> recorded_sources;
    std::unordered_map<const Stream*, int32_t> waited_for;
    // Its last dependency that only the order of calls supports, and that call.
    int32_t guess = kNoIndex;
    int32_t guess_call = kNoIndex;
  };

  const Action& current() const { return history_.actions[now_]; }
  const DeviceOperation& OperationOf(int32_t action) const {
    return timeline_.operations[history_.actions[action].operation];
  }
  Stream& StreamOf(int32_t action) {
    return streams_[OperationOf(action).stream];
  }
  void Add(int32_t source, Reason reason) {
    history_.dependencies.push_back({now_, source, reason});
  }

  const WaitRecord* FindRecord() const {
    const int64_t correlation = timeline_.calls[current().call].correlation;
    const auto found = std::ranges::lower_bound(timeline_.waits, correlation,
                                                {}, &WaitRecord::correlation);
    return found != timeline_.waits.end() && found->correlation == correlation
               ? &*found
               : nullptr;
  }

  // The last of `actions` that was issued before `issued_before` and was over
  // by `ended_ns`.
  int32_t Latest(const std::vector<int32_t>& actions, int32_t issued_before,
                 int64_t ended_ns = INT64_MAX - kClockErrorNs) const {
    const auto next =
        std::ranges::partition_point(actions, [&](int32_t action) {
          return action < issued_before &&
                 OperationOf(action).end_ns <= ended_ns + kClockErrorNs;
        });
    return next == actions.begin() ? kNoIndex : *(next - 1);
  }

  // The operation that the record's event stands for, if it names one.
  int32_t RecordedSource(const WaitRecord* record) {
    if (record == nullptr || !record->source_stream) return kNoIndex;
    const auto call = record_calls_.find(record->record_correlation);
    if (call == record_calls_.end()) return kNoIndex;
    return Latest(streams_[*record->source_stream].operations, call->second);
  }

  void MarkRecorded() {
    for (Stream* stream : recent_) {
      if (stream->recorded.empty() ||
          stream->recorded.back() != stream->last()) {
        stream->recorded.push_back(stream->last());
      }
    }
  }

  void OnRecord() {
    if (!timeline_.waits.empty()) {
      record_calls_[timeline_.calls[current().call].correlation] = now_;
    }
    MarkRecorded();
  }

  void OnStreamWait() {
    if (!has_records_) MarkRecorded();
    const WaitRecord* record = FindRecord();
    if (const int32_t source = RecordedSource(record); source != kNoIndex) {
      streams_[record->stream].recorded_sources.push_back(source);
      return;
    }
    PendingWaits& waits = record != nullptr ? streams_[record->stream].waits
                                            : thread_waits_[current().thread];
    waits = {.count = (waits.started ? 0 : waits.count) + 1, .last = now_};
  }

  // The operation of another stream whose end let this one start, if any.
  int32_t FindBlocker(const Stream& stream) const {
    const int32_t other = contention_[current().operation].preceded_by;
    if (other == kNoIndex) return kNoIndex;
    const bool in_graph =
        CallKind(timeline_, current()) == HostCall::Kind::kGraphLaunch;
    int64_t ready_ns = current().at_ns + kHeldNs;
    if (stream.last() != kNoIndex) {
      ready_ns = std::max(ready_ns, OperationOf(stream.last()).end_ns +
                                        (in_graph ? 0 : kClockErrorNs));
    }
    return timeline_.operations[other].end_ns > ready_ns ? action_of_[other]
                                                         : kNoIndex;
  }

  // At most one source from each other stream for `waits`, the latest first.
  std::vector<int32_t> Candidates(Stream* waiter, const PendingWaits& waits,
                                  int64_t start_ns) {
    std::vector<int32_t> sources;
    for (const Stream* stream : recent_) {
      if (stream == waiter) continue;
      const int32_t source = Latest(stream->recorded, waits.last, start_ns);
      const bool implied =
          source <= std::max(stream->seen_by_host, stream->joined) ||
          (waiter != nullptr && waiter->waited_for.contains(stream) &&
           source <= waiter->waited_for[stream]);
      if (!implied) sources.push_back(source);
    }
    std::ranges::sort(sources, std::greater());
    return sources;
  }

  // Streams that are joined together are branches of one fork. So one that was
  // guessed to wait for another waited for the joining stream instead.
  void Join(absl::Span<const int32_t> sources, const Stream* joiner) {
    for (const int32_t source : sources) {
      Stream& branch = StreamOf(source);
      branch.joined = source;
      if (branch.guess == kNoIndex) continue;
      int32_t& guessed =
          history_.dependencies[std::exchange(branch.guess, kNoIndex)].source;
      if (std::ranges::count(sources, guessed) > 0) {
        guessed = joiner == nullptr
                      ? kNoIndex
                      : Latest(joiner->operations, branch.guess_call);
      }
    }
  }

  // Matches `waits` with the current operation. What it leaves belongs to the
  // next operations of other streams, as when a fork has all its waits first.
  void TakeWaits(Stream& stream, PendingWaits& waits, int32_t blocker) {
    std::vector<int32_t> sources =
        Candidates(&stream, waits, OperationOf(now_).start_ns);
    const bool timed = blocker != kNoIndex && blocker < waits.last &&
                       (!contention_[current().operation].crowded ||
                        std::ranges::count(sources, blocker) > 0);
    if (timed) {
      std::erase_if(sources, [&](int32_t source) {
        return &StreamOf(source) == &StreamOf(blocker);
      });
      sources.insert(sources.begin(), blocker);
    }
    sources.resize(
        std::min<size_t>(sources.size(), waits.started ? 1 : waits.count));
    if (sources.size() > 1) Join(sources, &stream);
    if (sources.size() == 1 && !timed) {
      stream.guess = static_cast<int32_t>(history_.dependencies.size());
      stream.guess_call = waits.last;
    }
    for (const int32_t source : sources) {
      Add(source, Reason::kInferredEvent);
      stream.waited_for[&StreamOf(source)] = source;
    }
    waits.count -= std::max(1, static_cast<int>(sources.size()));
    waits.started = true;
  }

  Reason WhyHeld(int32_t blocker) const {
    if (CallKind(timeline_, current()) == HostCall::Kind::kGraphLaunch) {
      return Reason::kGraphEdge;
    }
    if (OperationOf(now_).stream == timeline_.default_stream ||
        OperationOf(blocker).stream == timeline_.default_stream) {
      return Reason::kDefaultStream;
    }
    return history_.streams > kDefaultConnections ? Reason::kConnection
                                                  : Reason::kUnexplained;
  }

  void OnOperation() {
    Stream& stream = StreamOf(now_);
    PendingWaits& unmatched = thread_waits_[current().thread];
    const int32_t blocker = FindBlocker(stream);
    const size_t before = history_.dependencies.size();
    for (const int32_t source : std::exchange(stream.recorded_sources, {})) {
      Add(source, Reason::kRecordedEvent);
    }
    bool follows_wait = history_.dependencies.size() > before;
    if (stream.waits.count > 0) {
      TakeWaits(stream, stream.waits, blocker);
      stream.waits = {};
      follows_wait = true;
    } else if (unmatched.count > 0 && stream.last() < unmatched.last) {
      TakeWaits(stream, unmatched, blocker);
      follows_wait = true;
    }
    const bool explained =
        std::ranges::count(history_.dependencies | std::views::drop(before),
                           blocker, &Dependency::source) > 0;
    if (blocker != kNoIndex && !explained &&
        !contention_[current().operation].crowded) {
      // A wait that was matched with another operation may have been this
      // one's.
      follows_wait |=
          stream.last() < unmatched.last && blocker < unmatched.last;
      Add(blocker, follows_wait ? Reason::kInferredEvent : WhyHeld(blocker));
    }

    action_of_[current().operation] = now_;
    stream.operations.push_back(now_);
    if (!std::exchange(stream.unsynced, true)) unsynced_.push_back(&stream);
    std::erase(recent_, &stream);
    if (recent_.size() == kRecentStreams) recent_.erase(recent_.begin());
    recent_.push_back(&stream);
  }

  void HostWaitsFor(int32_t source) {
    if (source == kNoIndex) return;
    Add(source, Reason::kHostWait);
    int32_t& seen = StreamOf(source).seen_by_host;
    seen = std::max(seen, source);
  }

  // A small pageable upload returns once its bytes are staged.
  void OnCopyReturn() {
    const DeviceOperation& copy = OperationOf(now_);
    if (timeline_.calls[current().call].end_ns >=
            copy.start_ns + copy.length_ns() / 2 &&
        (copy.kind == DeviceOperation::Kind::kDownload || IsBulkCopy(copy))) {
      HostWaitsFor(action_of_[current().operation]);
    }
  }

  // What a wait for an unnamed stream or event was for: the last to end before
  // the call returned.
  int32_t GuessAwaited(const HostCall& call) {
    int32_t awaited = kNoIndex;
    for (const Stream* stream : recent_) {
      const int32_t source =
          Latest(call.kind == HostCall::Kind::kEventSync && has_records_
                     ? stream->recorded
                     : stream->operations,
                 now_, call.end_ns);
      if (source == kNoIndex || (call.kind == HostCall::Kind::kStreamSync &&
                                 source != stream->last())) {
        continue;
      }
      if (awaited == kNoIndex ||
          OperationOf(source).end_ns > OperationOf(awaited).end_ns) {
        awaited = source;
      }
    }
    return awaited;
  }

  void OnSync() {
    const HostCall& call = timeline_.calls[current().call];
    PendingWaits& waits = thread_waits_[current().thread];
    if (waits.count > 1 && !waits.started) {
      std::vector<int32_t> sources = Candidates(nullptr, waits, call.end_ns);
      sources.resize(std::min<size_t>(sources.size(), waits.count));
      Join(sources, nullptr);
    }
    if (call.kind == HostCall::Kind::kDeviceSync ||
        call.kind == HostCall::Kind::kFree) {
      // Under MPS or in another process, work can outlast the call.
      for (Stream* stream : std::exchange(unsynced_, {})) {
        HostWaitsFor(
            Latest(stream->operations, now_, call.end_ns + kHandoverNs));
        stream->unsynced = false;
      }
      waits = {};
      return;
    }
    const WaitRecord* record = FindRecord();
    if (record != nullptr && call.kind == HostCall::Kind::kStreamSync &&
        streams_[record->stream].waits.count == 0) {
      HostWaitsFor(streams_[record->stream].last());
    } else if (const int32_t source = RecordedSource(record);
               source != kNoIndex) {
      HostWaitsFor(source);
    } else {
      HostWaitsFor(GuessAwaited(call));
    }
  }

  const Timeline& timeline_;
  const absl::Span<const Contention> contention_;
  History& history_;
  std::vector<int32_t> action_of_;          // For each operation so far.
  std::vector<PendingWaits> thread_waits_;  // Whose streams are unknown.
  const bool has_records_;  // Some tracers leave out cudaEventRecord.
  int32_t now_ = 0;         // The current action.
  std::unordered_map<int32_t, Stream> streams_;
  std::vector<Stream*> recent_;    // The latest is last.
  std::vector<Stream*> unsynced_;  // With work since the last device's wait.
  std::unordered_map<int64_t, int32_t> record_calls_;  // By correlation.
};

}  // namespace

void InferDependencies(const Timeline& timeline,
                       absl::Span<const Contention> contention,
                       History& history) {
  WaitFinder(timeline, contention, history).Run();
}

}  // namespace streamlab::diagnosis
