#include "common/plan/list_scheduler.h"

#include <algorithm>
#include <functional>
#include <queue>
#include <tuple>
#include <utility>
#include <vector>

#include "common/timeline/graph_costs.h"

namespace streamlab::plan {
namespace {

class ListScheduler {
 public:
  ListScheduler(const Program& program, const Dependencies& order,
                const Policy& policy)
      : tasks_(program.tasks), order_(order), policy_(policy), result_(order) {
    for (int node = 0; node < std::ssize(order.predecessors); ++node) {
      pending_.push_back(static_cast<int>(order.predecessors[node].size()) +
                         (order.IsJoin(node) ? 0 : 1));
    }
    ready_ns_.resize(pending_.size());
  }

  Placement Run() && {
    while (result_.steps.size() < tasks_.size()) {
      AdvanceWindow();
      const int task = NextTask();
      Place(task);
      Finish(task, end_ns_.back());
    }
    return std::move(result_);
  }

 private:
  using Queue =
      std::priority_queue<std::pair<double, int>,
                          std::vector<std::pair<double, int>>, std::greater<>>;

  void AdvanceWindow() {
    while (result_.step_of[first_unplaced_] >= 0) ++first_unplaced_;
    while (window_end_ < std::ssize(tasks_) &&
           window_end_ - first_unplaced_ < policy_.window) {
      const int task = window_end_++;
      if (--pending_[task] == 0) by_time_.emplace(ready_ns_[task], task);
    }
  }

  // Tells the task's successors when it ends, and those of each join that this
  // completes.
  void Finish(int task, double end_ns) {
    finished_ = {{task, end_ns}};
    while (!finished_.empty()) {
      const auto [node, node_end_ns] = finished_.back();
      finished_.pop_back();
      for (const int later : order_.successors[node]) {
        ready_ns_[later] = std::max(ready_ns_[later], node_end_ns);
        if (--pending_[later] > 0) continue;
        if (order_.IsJoin(later)) {
          result_.PassJoin(later, order_.predecessors[later]);
          finished_.emplace_back(later, ready_ns_[later]);
        } else {
          by_time_.emplace(ready_ns_[later], later);
        }
      }
    }
  }

  double FreeNs(int stream) const {
    return result_.last[stream] < 0 ? 0 : end_ns_[result_.last[stream]];
  }

  int NextTask() {
    double free_ns = FreeNs(0);
    for (int stream = 1; stream < policy_.streams; ++stream) {
      free_ns = std::min(free_ns, FreeNs(stream));
    }
    now_ns_ = std::max(now_ns_, free_ns);
    if (ready_.empty()) now_ns_ = std::max(now_ns_, by_time_.top().first);
    while (!by_time_.empty() && by_time_.top().first <= now_ns_) {
      const int task = by_time_.top().second;
      by_time_.pop();
      ready_.emplace(
          policy_.critical_path_first ? -order_.remaining_ns[task] : 0, task);
    }
    const int task = ready_.top().second;
    ready_.pop();
    return task;
  }

  void Place(int task) {
    const Sources sources = result_.SourcesOf(order_.predecessors[task]);
    const auto [stream, start_ns] = ChooseStream(task, sources);
    result_.Append(task, sources, stream);
    end_ns_.push_back(start_ns + tasks_[task].alone_ns);
  }

  // Also returns when the task starts there.
  std::pair<int, double> ChooseStream(int task, const Sources& sources) const {
    // Unused streams are all alike, so one stands for them.
    int limit = std::min(policy_.streams, result_.streams + 1);
    if (tasks_[task].workspace_bytes > 0) {
      limit = std::min(limit, policy_.workspace_streams);
    }
    std::tuple<double, bool, int, double> best;
    for (int stream = 0; stream < limit; ++stream) {
      double start_ns = FreeNs(stream) + kGraphGapNs;
      for (int other = 0; other < result_.streams; ++other) {
        if (other == stream || sources.direct[other] < 0) continue;
        start_ns =
            std::max(start_ns, end_ns_[sources.direct[other]] + kGraphEdgeNs);
      }
      // Behind an unrelated task it gains an order that the program lacks,
      // which costs time whenever that task runs late.
      const bool unrelated = result_.AddsOrder(sources, stream);
      const bool continues = result_.last[stream] >= 0 &&
                             result_.last[stream] == sources.direct[stream];
      const std::tuple choice(start_ns + (unrelated ? kGraphEdgeNs : 0),
                              !continues, stream, start_ns);
      if (stream == 0 || choice < best) best = choice;
    }
    return {std::get<2>(best), std::get<3>(best)};
  }

  const std::vector<Task>& tasks_;
  const Dependencies& order_;
  const Policy& policy_;
  Placement result_;
  std::vector<int> pending_;      // Its unplaced predecessors, and the window.
  std::vector<double> ready_ns_;  // When the placed ones among those end.
  std::vector<double> end_ns_;    // By step.
  std::vector<std::pair<int, double>> finished_;  // Finish()'s stack.
  int first_unplaced_ = 0;
  int window_end_ = 0;
  double now_ns_ = 0;
  Queue by_time_;  // Tasks with nothing pending, by when they become ready.
  Queue ready_;    // Those that are ready by now, in the policy's order.
};

}  // namespace

Placement ListSchedule(const Program& program, const Dependencies& order,
                       const Policy& policy) {
  return ListScheduler(program, order, policy).Run();
}

}  // namespace streamlab::plan
