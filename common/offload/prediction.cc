#include "common/offload/prediction.h"

#include <algorithm>
#include <cstdint>
#include <utility>
#include <variant>
#include <vector>

#include "common/offload/program.h"
#include "common/offload/streamer.h"
#include "common/timeline/simulator.h"

namespace streamlab::offload {
namespace {

using TaskKind = SimulatedTask::Kind;

// The first call starts with an empty ring, and the second recovers from that.
constexpr int kSimulatedCalls = 3;

// The fixed costs are rough. They keep the planner from streaming many small
// weights.
constexpr float kUploadGapNs = 5e3;  // The bus idles between two uploads.
constexpr float kUploadLatencyNs = 1e4;
constexpr float kAwaitNs = 5e3;  // A kernel starts late after a wait.
constexpr double kUnpackingsPerUpload = 4;  // They cost the host the same.
constexpr float kLeastUnpackingNs = 3e3;

// A Lowering turns a program into the simulator's tasks. Stream 0 computes, and
// stream 1 uploads.
class Lowering {
 public:
  Lowering(const Problem& problem, const Plan& plan)
      : problem_(problem), plan_(plan), uploads_(plan.size(), -1) {}

  void operator()(const Action& action) {
    if (action.kind == Action::Kind::kRelease) {
      released_after_ = last_operator_;
      return;
    }
    const int64_t bytes = StoredBytes(problem_, plan_, action.weight);
    const double ns =
        kUploadGapNs + static_cast<double>(bytes) / problem_.bus_rate;
    uploads_[action.weight] =
        Add({.kind = TaskKind::kUpload,
             .stream = 1,
             .host_ns = static_cast<float>(problem_.upload_host_ns),
             .latency_ns = kUploadLatencyNs,
             .alone_ns = static_cast<float>(ns)},
            std::exchange(released_after_, -1));
    if (std::ssize(call_ends_) == kSimulatedCalls - 1) {
      ++last_call_.uploads;
      last_call_.bus_ns += ns;
      last_call_.uploaded_bytes += bytes;
      last_call_.unpacked_bytes += problem_.weights[action.weight].bytes;
    }
  }

  // Uploads end in order, so a launch needs to wait only for its last.
  void operator()(const Await& await) {
    awaited_ = std::max(awaited_, uploads_[await.weight]);
  }

  void operator()(const Launch& launch) {
    // A call owns the actions that follow its last launch.
    if (launch.use == 0 && last_rest_ >= 0) call_ends_.push_back(last_rest_);
    const Use& use = problem_.uses[launch.use];
    double operator_ns = use.operator_ns + (awaited_ >= 0 ? kAwaitNs : 0);
    for (const int weight : use.weights) {
      if (!plan_[weight].is_packed) continue;
      host_ns_ +=
          static_cast<float>(problem_.upload_host_ns / kUnpackingsPerUpload);
      operator_ns += kLeastUnpackingNs +
                     static_cast<double>(problem_.weights[weight].bytes) /
                         problem_.unpack_rate;
    }
    last_operator_ = Add(
        {.host_ns = std::exchange(host_ns_, static_cast<float>(use.host_ns)),
         .alone_ns = static_cast<float>(operator_ns),
         .share = 1},
        std::exchange(awaited_, -1));
    last_rest_ = Add({.alone_ns = static_cast<float>(use.rest_ns), .share = 1});
  }

  Prediction Finish() {
    const Simulation simulation = Simulate(program_);
    // A large ring lets a call run on what earlier ones uploaded, but not for
    // long.
    last_call_.call_ns = std::max(
        last_call_.bus_ns, simulation.tasks[last_rest_].end_ns -
                               simulation.tasks[call_ends_.back()].end_ns);
    return last_call_;
  }

 private:
  int32_t Add(const SimulatedTask& task, int32_t after = -1) {
    const auto index = static_cast<int32_t>(program_.tasks.size());
    program_.tasks.push_back(task);
    if (after >= 0) program_.waits.push_back({.task = index, .source = after});
    return index;
  }

  const Problem& problem_;
  const Plan& plan_;
  SimulatedProgram program_;
  Prediction last_call_;
  float host_ns_ = 0;  // What the host does before it reaches the next use.
  // These are tasks.
  std::vector<int32_t> uploads_;  // By weight, the latest.
  std::vector<int32_t> call_ends_;
  int32_t last_operator_ = -1;
  int32_t last_rest_ = -1;
  int32_t awaited_ = -1;         // What the next launch waits for.
  int32_t released_after_ = -1;  // What the next upload waits for.
};

}  // namespace

Prediction Predict(const Problem& problem, const Plan& plan,
                   int64_t ring_bytes) {
  if (problem.uses.empty()) return {};
  Lowering lowering(problem, plan);
  for (const auto& entry :
       ProgramOf(problem, plan, ring_bytes, kSimulatedCalls)) {
    std::visit(lowering, entry);
  }
  return lowering.Finish();
}

double ResidentNs(const Problem& problem) {
  const Plan all_kept(problem.weights.size(), {.is_kept = true});
  return Predict(problem, all_kept, 0).call_ns;
}

}  // namespace streamlab::offload
