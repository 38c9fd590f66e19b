#include "common/diagnosis/what_if.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <unordered_map>
#include <utility>
#include <vector>

#include "common/diagnosis/history/costs.h"
#include "common/diagnosis/history/stages.h"
#include "common/results/statistics.h"
#include "common/timeline/graph_costs.h"

namespace streamlab::diagnosis {
namespace {

// A wait that outlasts the card's work by more was for something untraced.
constexpr float kLongestWakeUpNs = 500'000;

constexpr int kColdLaunches = 2;

float UsualIssueNs(const History& history) {
  std::vector<double> times_ns;
  for (const Action& action : history.actions) {
    if (action.role == Action::Role::kOperation) {
      times_ns.push_back(action.launch_ns - action.profiler_ns);
    }
  }
  return static_cast<float>(Median(times_ns));
}

class ProgramMaker {
 public:
  ProgramMaker(const Timeline& timeline, const History& history,
               const BusRates& bus, const Changes& changes)
      : timeline_(timeline),
        history_(history),
        changes_(changes),
        program_{.bus = bus},
        threads_(history.threads.size(),
                 {.cold_launches = changes.pinned && history.steps.size() > 1
                                       ? kColdLaunches
                                       : 0}),
        usual_issue_ns_(changes.pinned ? UsualIssueNs(history) : 0) {}

  SimulatedProgram Make() && {
    program_.tasks.reserve(history_.actions.size());
    ForEachAction(history_, [&](int32_t index,
                                absl::Span<const Dependency> dependencies) {
      const Action& action = history_.actions[index];
      program_.tasks.push_back({.kind = SimulatedTask::Kind::kHostWait,
                                .thread = action.thread,
                                .host_ns = HostNs(action)});
      if (action.role == Action::Role::kOperation) {
        AddOperation(index, dependencies);
      } else if (Blocks(action)) {
        AddHostWait(index, dependencies);
      }
    });
    return std::move(program_);
  }

 private:
  // With `overlap_copies`, each traced stream becomes three.
  enum Lane : uint8_t { kMain, kUploads, kDownloads };

  struct Stream {
    int32_t number = 0;
    int32_t graph = kNoIndex;  // The last that had a branch on it.
    std::array<int32_t, 3> last = {kNoIndex, kNoIndex, kNoIndex};
  };

  struct Thread {
    float return_ns = 0;
    float release_ns = 0;  // Host work that only pageable memory causes.
    bool after_bulk_copy = false;
    // Staging a copy empties the host's caches, which slows this many launches.
    int cold_launches = 0;
  };

  const DeviceOperation& OperationOf(const Action& action) const {
    return timeline_.operations[action.operation];
  }

  Stream& StreamOf(int32_t index) {
    return streams_
        .try_emplace(OperationOf(history_.actions[index]).stream,
                     Stream{.number = static_cast<int32_t>(streams_.size())})
        .first->second;
  }

  bool BecomesPinned(const DeviceOperation& operation) const {
    return changes_.pinned && operation.pageable && IsBulkCopy(operation);
  }

  // A launch's or a wait's own time, less what the profiler added.
  float Unprofiled(float ns, float longest_ns = kLongestOverheadNs) const {
    return changes_.keep_profiler || ns > longest_ns
               ? ns
               : std::min(ns, kLaunchAndWaitNs / 2);
  }

  // Without the wait, the value that it was for stays on the card.
  bool IsReadBackRemoved(const Action& action) const {
    if (!changes_.no_syncs) return false;
    if (action.role != Action::Role::kOperation) {
      return action.role == Action::Role::kSync;
    }
    return OperationOf(action).kind == DeviceOperation::Kind::kDownload &&
           !IsBulkCopy(OperationOf(action));
  }

  float HostNs(const Action& action) {
    Thread& thread = threads_[action.thread];
    const float released_ns = std::min(thread.release_ns, action.work_ns);
    thread.release_ns -= released_ns;
    float issue_ns =
        action.launch_ns - (changes_.keep_profiler ? 0 : action.profiler_ns);
    if (thread.cold_launches > 0) {
      issue_ns = std::min(issue_ns, usual_issue_ns_);
    }
    if (IsReadBackRemoved(action)) issue_ns = 0;
    return std::exchange(thread.return_ns, 0) +
           (changes_.graph ? 0 : issue_ns) +
           (changes_.no_host_work ? 0 : action.work_ns - released_ns);
  }

  bool Blocks(const Action& action) const {
    const HostCall::Kind call = CallKind(timeline_, action);
    switch (action.role) {
      case Action::Role::kCopyReturn: {
        const DeviceOperation& copy = OperationOf(action);
        if (!IsBulkCopy(copy)) return !changes_.no_syncs;
        if (copy.pageable && !changes_.pinned) return true;
        return call == HostCall::Kind::kBlockingCopy && !changes_.no_syncs &&
               !changes_.overlap_copies;
      }
      case Action::Role::kSync:
        return !changes_.no_syncs && !(changes_.overlap_copies &&
                                       call == HostCall::Kind::kStreamSync &&
                                       threads_[action.thread].after_bulk_copy);
      case Action::Role::kAllocation:
        return !changes_.no_syncs && !changes_.graph;
      default:
        return action.role == Action::Role::kClosingSync;
    }
  }

  // A call that only waits has nothing left to do once the card is ready.
  float ReturnNs(const Action& action) const {
    if (action.role == Action::Role::kCopyReturn) {
      return BecomesPinned(OperationOf(action)) ? kLaunchAndWaitNs / 2
                                                : Unprofiled(action.return_ns);
    }
    const bool only_waits =
        action.role != Action::Role::kAllocation &&
        CallKind(timeline_, action) != HostCall::Kind::kFree;
    return Unprofiled(action.return_ns,
                      only_waits ? kLongestWakeUpNs : kLongestOverheadNs);
  }

  void AddHostWait(int32_t index, absl::Span<const Dependency> dependencies) {
    const Action& action = history_.actions[index];
    const bool of_copy = action.role == Action::Role::kCopyReturn;
    threads_[action.thread].return_ns = ReturnNs(action);
    ++graphs_;
    graph_has_work_ = false;
    for (const Dependency& dependency : dependencies) {
      const Stream& stream = StreamOf(dependency.source);
      if (of_copy || dependency.source != std::ranges::max(stream.last)) {
        Wait(index, dependency.source);
        continue;
      }
      for (const int32_t source : stream.last) Wait(index, source);
    }
  }

  void AddOperation(int32_t index, absl::Span<const Dependency> dependencies) {
    const Action& action = history_.actions[index];
    const DeviceOperation& operation = OperationOf(action);
    const bool upload = operation.kind == DeviceOperation::Kind::kUpload;
    SimulatedTask& task = program_.tasks.back();
    task.kind = !operation.uses_bus() ? SimulatedTask::Kind::kKernel
                : upload              ? SimulatedTask::Kind::kUpload
                                      : SimulatedTask::Kind::kDownload;
    task.share = operation.share;
    task.alone_ns = action.alone_ns;
    task.latency_ns = Unprofiled(action.latency_ns);
    task.gap_ns = action.gap_ns;
    const bool was_graph =
        CallKind(timeline_, action) == HostCall::Kind::kGraphLaunch;
    if ((changes_.graph || (was_graph && !changes_.keep_profiler)) &&
        !operation.pageable) {
      SetGraphDelays(action, !dependencies.empty(), task);
      if (std::exchange(StreamOf(index).graph, graphs_) != graphs_ &&
          std::exchange(graph_has_work_, true)) {
        task.host_ns += kGraphBranchNs;
      }
    }
    if (IsReadBackRemoved(action)) task.alone_ns = task.gap_ns = 0;
    Thread& thread = threads_[action.thread];
    thread.after_bulk_copy = IsBulkCopy(operation);
    thread.release_ns = 0;
    if (thread.cold_launches > 0) {
      --thread.cold_launches;
      task.latency_ns = std::min(task.latency_ns, kLaunchAndWaitNs / 2);
    }
    if (BecomesPinned(operation)) Pin(operation, task, thread);

    Stream& stream = StreamOf(index);
    const Lane lane = !changes_.overlap_copies || !IsBulkCopy(operation) ? kMain
                      : upload ? kUploads
                               : kDownloads;
    task.stream = 3 * stream.number + lane;
    if (lane != kUploads && stream.last[kUploads] > stream.last[lane]) {
      Wait(index, stream.last[kUploads]);
    }
    if (lane == kDownloads) Wait(index, stream.last[kMain]);
    stream.last[lane] = index;
    for (const Dependency& dependency : dependencies) {
      const bool cured =
          (changes_.no_default_stream &&
           dependency.reason == Dependency::Reason::kDefaultStream) ||
          (changes_.enough_connections &&
           dependency.reason == Dependency::Reason::kConnection);
      if (!cured) Wait(index, dependency.source);
    }
  }

  // A long delay is no overhead of launching, so a graph keeps it.
  void SetGraphDelays(const Action& action, bool after_other_stream,
                      SimulatedTask& task) const {
    const float call_ns =
        action.call == kNoIndex
            ? 0
            : static_cast<float>(timeline_.calls[action.call].length_ns());
    const float late_ns = action.latency_ns - call_ns;
    task.latency_ns =
        late_ns > kLongestOverheadNs ? late_ns : kLaunchAndWaitNs / 2;
    if (task.kind == SimulatedTask::Kind::kKernel &&
        task.gap_ns <= kLongestOverheadNs) {
      task.gap_ns = after_other_stream ? kGraphEdgeNs
                                       : std::min(task.gap_ns, kGraphGapNs);
    }
  }

  void Pin(const DeviceOperation& copy, SimulatedTask& task,
           Thread& thread) const {
    const bool upload = task.kind == SimulatedTask::Kind::kUpload;
    const double rate = upload ? program_.bus.up : program_.bus.down;
    const float pinned_ns =
        std::min(task.alone_ns,
                 static_cast<float>(static_cast<double>(copy.bytes) / rate));
    // Hosts differ, so up to twice the measured share is taken for the release.
    if (!upload) {
      thread.release_ns =
          static_cast<float>(2 * kReleaseShare) * (task.alone_ns - pinned_ns);
    }
    thread.cold_launches = kColdLaunches;
    task.alone_ns = pinned_ns;
    task.latency_ns = kLaunchAndWaitNs / 2;
    task.gap_ns = std::min(task.gap_ns, kLaunchAndWaitNs / 2);
  }

  void Wait(int32_t task, int32_t source) {
    if (source != kNoIndex) program_.waits.push_back({task, source});
  }

  const Timeline& timeline_;
  const History& history_;
  const Changes changes_;
  SimulatedProgram program_;
  std::vector<Thread> threads_;
  int32_t graphs_ = 0;  // A new one begins after each wait of the host.
  bool graph_has_work_ = false;
  const float usual_issue_ns_;
  std::unordered_map<int32_t, Stream> streams_;
};

}  // namespace

SimulatedProgram MakeProgram(const Timeline& timeline, const History& history,
                             const BusRates& bus, const Changes& changes) {
  return ProgramMaker(timeline, history, bus, changes).Make();
}

}  // namespace streamlab::diagnosis
