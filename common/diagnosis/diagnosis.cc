#include "common/diagnosis/diagnosis.h"

#include <algorithm>
#include <array>
#include <functional>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "common/diagnosis/cold_start.h"
#include "common/diagnosis/history/stages.h"
#include "common/timeline/simulator.h"

namespace streamlab::diagnosis {
namespace {

// A resource is the limit if it is busy for this share of a step.
constexpr double kLimitShare = 0.6;

// A cause whose cure has no prediction is worth a finding at this share.
constexpr double kLargeShare = 0.2;

class Diagnoser {
 public:
  Diagnoser(const Timeline& timeline, const std::optional<BusRates>& bus)
      : timeline_(timeline) {
    result_.bus = EstimateBus(timeline, bus);
    result_.history = MakeHistory(timeline, result_.bus.likely);
  }

  Diagnosis Run() && {
    result_.traced_steps = std::ssize(result_.history.steps);
    result_.traced_step_ms =
        StepMs(static_cast<double>(result_.history.window.length_ns()));
    result_.breakdown = BreakDown(timeline_, result_.history);
    result_.simulated_step_ms =
        Simulated({.keep_profiler = true}, result_.bus.likely);
    result_.step_ms = Simulated({}, result_.bus.likely);
    // A profiler never speeds a program up, so any excess is the simulator's.
    if (result_.step_ms > result_.traced_step_ms) {
      result_.step_ms = ceiling_ms_ = result_.traced_step_ms;
    }
    result_.stream_bound = BoundStreams();
    AddCures();
    AddLimits();
    return std::move(result_);
  }

 private:
  double StepMs(double total_ns) const {
    return total_ns / 1e6 / result_.history.step_count();
  }

  double Simulated(const Changes& changes, const BusRates& bus) const {
    return std::min(
        ceiling_ms_,
        StepMs(Simulate(MakeProgram(timeline_, result_.history, bus, changes))
                   .end_ns));
  }

  // Without evidence for its cause, a cure changes nothing.
  Finding Try(Cause cause, std::string cure, const Changes& changes) const {
    Finding finding = {cause,
                       std::move(cure),
                       changes,
                       {},
                       FindEvidence(timeline_, result_.history, cause)};
    const bool applies = !finding.evidence.actions.empty();
    const double ms =
        applies ? Simulated(changes, result_.bus.likely) : result_.step_ms;
    finding.after = {ms, ms, ms};
    if (applies && (changes.pinned || changes.overlap_copies) &&
        result_.bus.slowest != result_.bus.fastest) {
      finding.after = {ms,
                       std::min(ms, Simulated(changes, result_.bus.fastest)),
                       std::max(ms, Simulated(changes, result_.bus.slowest))};
    }
    return finding;
  }

  void AddCures() {
    std::vector<std::pair<double, Finding>> by_gain;
    // Returns the time after the cure.
    const auto consider = [&](Finding finding, double before_ms) {
      const Prediction after = finding.after.value_or(Prediction());
      if (before_ms - after.ms >= kLeastGain * before_ms &&
          after.ms < before_ms) {
        by_gain.emplace_back(before_ms - after.ms, std::move(finding));
      }
      return after;
    };
    const double step_ms = result_.step_ms;
    std::map<std::string, Prediction>& what_if = result_.what_if;
    Finding pinned = Try(Cause::kPageableCopies, "pinned", {.pinned = true});
    const bool has_pageable = !pinned.evidence.actions.empty();
    what_if["pinned"] = consider(std::move(pinned), step_ms);
    Finding overlap =
        Try(Cause::kCopiesInLine, "overlap_copies", {.overlap_copies = true});
    what_if["pinned+overlap_copies"] = what_if["overlap_copies"] =
        overlap.after.value_or(Prediction());
    // Copies are pinned first, so overlap has only the gain beyond that.
    if (has_pageable) {
      overlap = Try(Cause::kCopiesInLine, "pinned+overlap_copies",
                    {.pinned = true, .overlap_copies = true});
    }
    what_if["pinned+overlap_copies"] =
        consider(std::move(overlap), what_if["pinned"].ms);
    what_if["no_syncs"] = consider(
        Try(Cause::kHiddenSyncs, "no_syncs", {.no_syncs = true}), step_ms);
    what_if["graph"] =
        consider(Try(Cause::kLaunches, "graph", {.graph = true}), step_ms);
    consider(Try(Cause::kHostWork, "move_host_work", {.no_host_work = true}),
             step_ms);
    consider(Try(Cause::kDefaultStream, "non_blocking_streams",
                 {.no_default_stream = true}),
             step_ms);
    consider(Try(Cause::kConnections, "more_connections",
                 {.enough_connections = true}),
             step_ms);
    // These rank by their share of the step, which is the most that they can
    // gain.
    const auto consider_category = [&](Cause cause, std::string cure,
                                       Category category) {
      const double ms = result_.breakdown[category];
      if (ms > 0 && ms >= kLargeShare * step_ms) {
        by_gain.emplace_back(
            ms, Finding{.cause = cause,
                        .cure = std::move(cure),
                        .evidence =
                            FindEvidence(timeline_, result_.history, cause)});
      }
    };
    consider_category(Cause::kMigrations, "prefetch_pages",
                      Category::kMigrations);
    consider_category(Cause::kCommunication, "overlap_communication",
                      Category::kCommunication);

    Evidence growth =
        FindEvidence(timeline_, result_.history, Cause::kMemoryGrowth);
    if (!growth.actions.empty()) {
      result_.findings.push_back({.cause = Cause::kMemoryGrowth,
                                  .cure = "bound_run_ahead",
                                  .evidence = std::move(growth)});
    }
    std::ranges::stable_sort(by_gain, std::greater(),
                             &std::pair<double, Finding>::first);
    for (auto& [gain_ms, finding] : by_gain) {
      result_.findings.push_back(std::move(finding));
    }
  }

  void AddLimits() {
    const bool curable = !result_.findings.empty();
    const Breakdown& categories = result_.breakdown;
    const Cause limit = categories.bus_ms > categories[Category::kFullKernels]
                            ? Cause::kBus
                            : Cause::kSmsFull;
    if (std::max(categories.bus_ms, categories[Category::kFullKernels]) >=
        kLimitShare * result_.step_ms) {
      result_.findings.push_back(
          {.cause = limit,
           .evidence = FindEvidence(timeline_, result_.history, limit)});
    }
    if (!curable) result_.findings.emplace_back();
  }

  StreamBound BoundStreams() const {
    const SimulatedProgram program =
        MakeProgram(timeline_, result_.history, result_.bus.likely, {});
    std::vector<double> threads_ns(result_.history.threads.size());
    std::array<double, 2> copies_ns = {};
    double kernels_ns = 0;
    double longest_ns = 0;
    for (const SimulatedTask& task : program.tasks) {
      threads_ns[task.thread] += task.host_ns;
      if (task.kind == SimulatedTask::Kind::kKernel) {
        kernels_ns += double{task.alone_ns} * task.share;
        longest_ns = std::max<double>(longest_ns, task.alone_ns);
      } else {
        copies_ns[task.kind == SimulatedTask::Kind::kUpload ? 0 : 1] +=
            task.alone_ns;
      }
    }
    return {std::max(StepMs(kernels_ns),
                     std::min(longest_ns / 1e6, result_.step_ms)),
            StepMs(std::ranges::max(copies_ns)),
            StepMs(std::ranges::max(threads_ns))};
  }

  const Timeline& timeline_;
  Diagnosis result_;
  double ceiling_ms_ = std::numeric_limits<double>::infinity();
};

}  // namespace

double StreamBound::ms() const {
  return std::max({kernels_ms, copies_ms, host_ms});
}

bool InferFullKernels(Timeline& timeline) {
  if (std::ranges::max(timeline.operations, {}, &DeviceOperation::share).share >
      0) {
    return false;
  }
  const BusRates bus = EstimateBus(timeline, std::nullopt).likely;
  const auto reproduces = [&](float share) {
    for (DeviceOperation& operation : timeline.operations) {
      if (operation.kind == DeviceOperation::Kind::kKernel &&
          !operation.communicates) {
        operation.share = share;
      }
    }
    const History history = MakeHistory(timeline, bus);
    return Simulate(
               MakeProgram(timeline, history, bus, {.keep_profiler = true}))
               .end_ns >= 0.9 * static_cast<double>(history.window.length_ns());
  };
  if (reproduces(0)) return false;
  if (reproduces(1)) return true;
  for (DeviceOperation& operation : timeline.operations) operation.share = 0;
  return false;
}

Diagnosis Diagnose(const Timeline& timeline,
                   const std::optional<BusRates>& bus) {
  History traced = ListActions(timeline);
  std::optional<ColdStart> cold = FindColdStart(timeline, traced);
  const int64_t steps = std::ssize(traced.steps);
  const double step_ms = static_cast<double>(traced.window.length_ns()) / 1e6 /
                         traced.step_count();
  traced = {};  // It is as large as the history that follows.
  if (!cold) return Diagnoser(timeline, bus).Run();

  Diagnosis found = Diagnoser(cold->warm, bus).Run();
  const double cold_ms = step_ms - found.traced_step_ms;
  if (cold_ms * static_cast<double>(steps) <=
      kLeastGain * found.traced_step_ms) {
    return Diagnoser(timeline, bus).Run();
  }
  found.warm = std::move(cold->warm);
  found.traced_steps = steps;
  found.traced_step_ms = step_ms;
  found.simulated_step_ms += cold_ms;
  found.breakdown[Category::kColdStart] = cold_ms;
  found.findings.insert(found.findings.begin(),
                        {.cause = Cause::kColdStart,
                         .cure = "warm_up",
                         .evidence = std::move(cold->evidence)});
  return found;
}

}  // namespace streamlab::diagnosis
