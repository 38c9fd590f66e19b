#include "common/timeline/simulator.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <deque>
#include <functional>
#include <limits>
#include <queue>
#include <utility>
#include <vector>

#include "absl/log/check.h"

namespace streamlab {
namespace {

constexpr double kNever = std::numeric_limits<double>::infinity();
constexpr double kLeastShare = 0.01;

// Tasks by time, and in program order within one time.
using TaskQueue = std::priority_queue<std::pair<double, int32_t>,
                                      std::vector<std::pair<double, int32_t>>,
                                      std::greater<>>;

class Simulator {
 public:
  explicit Simulator(const SimulatedProgram& program)
      : program_(program), links_(program.tasks.size()), waits_(program.waits) {
    result_.tasks.resize(links_.size());
    std::ranges::sort(waits_, {}, &SimulatedProgram::Wait::source);
    for (auto index = std::ssize(waits_) - 1; index >= 0; --index) {
      const auto [task, source] = waits_[index];
      CHECK(0 <= source && source < task && task < std::ssize(links_));
      ++links_[task].pending;
      links_[source].first_wait = static_cast<int32_t>(index);
    }
  }

  Simulation Run() && {
    for (const int32_t first : LinkThreadsAndStreams()) IssueFrom(first);
    while (Step()) {
    }
    result_.end_ns = now_ns_;
    return std::move(result_);
  }

 private:
  using Kind = SimulatedTask::Kind;
  static constexpr int32_t kNone = -1;

  struct Links {
    int32_t pending = 1;  // Its issue, and the tasks that it waits for.
    int32_t next_of_thread = kNone;
    int32_t next_of_stream = kNone;
    int32_t first_wait = kNone;  // In `waits_`, of those that wait for it.
  };

  // The running kernels of one priority advance at one speed, so one clock
  // measures their progress.
  struct Kernels {
    double progress_ns = 0;
    TaskQueue ends;   // By that clock's reading.
    double load = 0;  // The sum of their shares.
  };

  struct Engine {
    std::deque<int32_t> copies;  // The first is running.
    double left_ns = 0;
  };

  // Returns each thread's first task.
  std::vector<int32_t> LinkThreadsAndStreams() {
    std::vector<int32_t> of_thread;
    std::vector<int32_t> of_stream;
    const auto prepend = [](std::vector<int32_t>& firsts, int32_t list,
                            int32_t task) {
      if (list >= std::ssize(firsts)) firsts.resize(list + 1, kNone);
      return std::exchange(firsts[list], task);
    };
    for (auto index = static_cast<int32_t>(links_.size()) - 1; index >= 0;
         --index) {
      const SimulatedTask& task = program_.tasks[index];
      links_[index].next_of_thread = prepend(of_thread, task.thread, index);
      if (task.kind == Kind::kHostWait) continue;
      const int32_t next = prepend(of_stream, task.stream, index);
      links_[index].next_of_stream = next;
      if (next != kNone) ++links_[next].pending;
    }
    return of_thread;
  }

  // Runs a thread up to its next host wait.
  void IssueFrom(int32_t index) {
    double clock_ns = now_ns_;
    for (; index != kNone; index = links_[index].next_of_thread) {
      const SimulatedTask& task = program_.tasks[index];
      clock_ns += task.host_ns;
      result_.tasks[index].start_ns = clock_ns;
      Satisfy(index, clock_ns + task.latency_ns);
      if (task.kind == Kind::kHostWait) return;
    }
  }

  // Until a task ends, its `end_ns` holds the earliest time that it can start.
  void Satisfy(int32_t index, double earliest_ns) {
    double& ready_ns = result_.tasks[index].end_ns;
    ready_ns = std::max(ready_ns, earliest_ns);
    if (--links_[index].pending == 0) ready_.emplace(ready_ns, index);
  }

  void Start(int32_t index) {
    const SimulatedTask& task = program_.tasks[index];
    if (task.kind == Kind::kHostWait) {
      End(index);
      IssueFrom(links_[index].next_of_thread);
    } else if (task.kind == Kind::kKernel) {
      result_.tasks[index].start_ns = now_ns_;
      Kernels& peers = kernels_[task.high_priority];
      peers.load += task.share;
      peers.ends.emplace(peers.progress_ns + task.alone_ns, index);
    } else {
      Engine& engine = engines_[task.kind == Kind::kUpload ? 0 : 1];
      engine.copies.push_back(index);
      if (engine.copies.size() == 1) StartCopy(engine);
    }
  }

  void StartCopy(Engine& engine) {
    result_.tasks[engine.copies.front()].start_ns = now_ns_;
    engine.left_ns = program_.tasks[engine.copies.front()].alone_ns;
  }

  void End(int32_t index) {
    result_.tasks[index].end_ns = now_ns_;
    const auto release = [&](int32_t next) {
      Satisfy(next, now_ns_ + program_.tasks[next].gap_ns);
    };
    const Links& links = links_[index];
    if (links.next_of_stream != kNone) release(links.next_of_stream);
    if (links.first_wait == kNone) return;
    for (size_t i = links.first_wait;
         i < waits_.size() && waits_[i].source == index; ++i) {
      release(waits_[i].task);
    }
  }

  // Goes to the next start or end. False if there is none.
  bool Step() {
    // By priority. The ordinary kernels never stop altogether.
    const std::array<double, 2> slowdowns = {
        std::max(1.0, kernels_[0].load /
                          std::clamp(1 - kernels_[1].load, kLeastShare, 1.0)),
        std::max(1.0, kernels_[1].load)};
    std::array<double, 2> speeds = {1, 1};
    // To the end of an upload, of a download and of a kernel of each priority,
    // and to a start.
    std::array<double, 5> until_ns = {kNever, kNever, kNever, kNever, kNever};
    for (const int side : {0, 1}) {
      if (engines_[side].copies.empty()) continue;
      if (!engines_[1 - side].copies.empty()) {
        speeds[side] = program_.bus.SharedSpeed(side == 0);
      }
      until_ns[side] = engines_[side].left_ns / speeds[side];
    }
    for (const int high : {0, 1}) {
      const Kernels& peers = kernels_[high];
      if (peers.ends.empty()) continue;
      until_ns[2 + high] =
          (peers.ends.top().first - peers.progress_ns) * slowdowns[high];
    }
    if (!ready_.empty()) until_ns[4] = ready_.top().first - now_ns_;
    const auto next = std::ranges::min_element(until_ns) - until_ns.begin();
    if (until_ns[next] == kNever) return false;

    const double step_ns = std::max(0.0, until_ns[next]);
    now_ns_ += step_ns;
    for (const int high : {0, 1}) {
      kernels_[high].progress_ns += step_ns / slowdowns[high];
    }
    for (const int side : {0, 1}) {
      engines_[side].left_ns -= step_ns * speeds[side];
    }
    if (next < 2) {
      Engine& engine = engines_[next];
      End(engine.copies.front());
      engine.copies.pop_front();
      if (!engine.copies.empty()) StartCopy(engine);
    } else if (next < 4) {
      Kernels& peers = kernels_[next - 2];
      const int32_t index = peers.ends.top().second;
      peers.ends.pop();
      peers.load -= program_.tasks[index].share;
      End(index);
    } else {
      const int32_t index = ready_.top().second;
      ready_.pop();
      Start(index);
    }
    return true;
  }

  const SimulatedProgram& program_;
  std::vector<Links> links_;
  std::vector<SimulatedProgram::Wait> waits_;  // By source.
  Simulation result_;
  double now_ns_ = 0;
  TaskQueue ready_;
  std::array<Kernels, 2> kernels_;  // Ordinary, and of high priority.
  std::array<Engine, 2> engines_;
};

}  // namespace

Simulation Simulate(const SimulatedProgram& program) {
  return Simulator(program).Run();
}

}  // namespace streamlab
