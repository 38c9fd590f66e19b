#include "common/harness/measure/timed_trials.h"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "common/base/status_macros.h"
#include "common/harness/define/misuse.h"
#include "common/harness/measure/case_metrics.h"
#include "common/harness/measure/part_metrics.h"
#include "common/results/statistics.h"
#include "common/schedule/checker.h"

namespace streamlab {
namespace {

// A case shorter than this runs once more before each sample, so that no sample
// pays for the caches that its neighbour left, or for the card's switching from
// a peer's process.
constexpr double kRewarmBelowMs = 20;

// A baseline shorter than this always gets a control.
constexpr double kControlBelowMs = 100;

// A first run that is shorter than this may be mostly the loading of kernels,
// so a second gives the estimate.
constexpr double kMayBeLoadingBelowMs = 1000;

}  // namespace

absl::Status TimedTrials::Keep(const std::string& name,
                               std::unique_ptr<Trial> trial,
                               const Sample& warm_up) {
  PreparedTrial& prepared = prepared_[name] = {.variant = name,
                                               .trial = std::move(trial),
                                               .estimate_ms = WallMs(warm_up)};
  if (prepared.estimate_ms < kMayBeLoadingBelowMs) {
    ASSIGN_OR_RETURN(const Sample warm, prepared.trial->Run());
    prepared.estimate_ms = WallMs(warm);
  }
  return absl::OkStatus();
}

absl::Status TimedTrials::ChooseFloor(
    const VariantDefinition& variant,
    absl::FunctionRef<Memory&(const VariantDefinition&)> memory_of) {
  const Floor* floor = variant.floor;
  if (floor == nullptr || floors_.contains(floor)) return absl::OkStatus();
  PreparedTrial best;
  for (const VariantDefinition& candidate : variant.FloorCandidates()) {
    const Schedule schedule = candidate.MakeSchedule();
    if (const std::vector<Problem> problems = Check(schedule);
        !problems.empty()) {
      ExitOnMisuse(candidate.where,
                   "in a floor, " + Describe(schedule, problems[0]));
    }
    auto made = MakeLocalTrial(point_, candidate, 0, memory_of(candidate));
    if (absl::IsResourceExhausted(made.status())) return absl::OkStatus();
    ASSIGN_OR_RETURN(std::unique_ptr<Trial> trial, std::move(made));
    std::vector<double> times(
        WallMs(trial->Run().value()) < kRewarmBelowMs ? 15 : 1);
    std::ranges::generate(times, [&] { return WallMs(trial->Run().value()); });
    if (Median(times) < best.estimate_ms) {
      best = {.variant = variant.name,
              .trial = std::move(trial),
              .estimate_ms = Median(times),
              .operations = CountWork(schedule)};
    }
  }
  floors_[floor] = std::move(best);
  return absl::OkStatus();
}

const PreparedTrial* TimedTrials::Find(const std::string& name) const {
  const auto found = prepared_.find(name);
  return found == prepared_.end() ? nullptr : &found->second;
}

SampledJob TimedTrials::JobFor(const PreparedTrial& prepared,
                               const std::string& blamed) {
  const auto run = [this, &prepared] {
    absl::StatusOr<Sample> sample = prepared.trial->Run();
    if (!sample.ok()) hooks_.exit_with_error(sample.status());
    return std::move(sample).value();
  };
  return {.prepare =
              [this, &prepared, run, blamed] {
                hooks_.before_sample(blamed);
                if (prepared.estimate_ms < kRewarmBelowMs) run();
              },
          .run = run};
}

SampledJob TimedTrials::AloneJobFor(const PreparedTrial& prepared, int part) {
  SampledJob job = JobFor(prepared, prepared.variant);
  job.run = [this, &prepared, part] {
    const absl::StatusOr<double> card_ms = prepared.trial->RunAlone(part);
    if (!card_ms.ok()) hooks_.exit_with_error(card_ms.status());
    return Sample{{.total_ms = card_ms.value()}};
  };
  return job;
}

void TimedTrials::Time(absl::Span<const Case> cases) {
  std::vector<SampledJob*> jobs;
  double round_ms = 0;
  const auto enter = [&](const PreparedTrial& prepared, SampledJob& job,
                         const std::string& blamed) {
    job = JobFor(prepared, blamed);
    jobs.push_back(&job);
    round_ms +=
        prepared.estimate_ms * (prepared.estimate_ms < kRewarmBelowMs ? 2 : 1);
  };
  for (const Case& result : cases) {
    const std::string& name = result.id.variant;
    if (!prepared_.contains(name)) continue;
    PreparedTrial& prepared = prepared_.at(name);
    enter(prepared, prepared.job, name);
    if (name == study_.baseline && (task_.force_control || study_.needs_job ||
                                    prepared.estimate_ms < kControlBelowMs)) {
      enter(prepared, control_, name);
    }
    const int parts = static_cast<int>(point_.variant(name).parts.size());
    for (int part = 0; parts > 1 && part < parts; ++part) {
      jobs.push_back(&prepared.alone.emplace_back(AloneJobFor(prepared, part)));
      round_ms += prepared.estimate_ms;
    }
    const auto floor = floors_.find(point_.variant(name).floor);
    if (floor != floors_.end() && !floor->second.job.run) {
      enter(floor->second, floor->second.job, "");
    }
  }
  if (jobs.empty()) return;
  const int least =
      options_.preset == Preset::kSmoke ? 0 : point_.least_samples;
  const int count = std::max(least, SampleCount(options_.preset, round_ms));
  hooks_.expect_ms(count * round_ms);
  static std::mt19937_64 random(options_.seed);
  TakeSamples(jobs, count, options_.sampling, random);
}

void TimedTrials::Record(Case& result) const {
  const VariantDefinition& variant = point_.variant(result.id.variant);
  if (!prepared_.contains(variant.name)) return;
  const PreparedTrial& prepared = prepared_.at(variant.name);
  result.samples_ms = prepared.job.samples_ms;
  if (variant.name == study_.baseline) {
    result.control_ms = control_.samples_ms;
  }
  if (const double runs = Median(prepared.job.executions); runs != 1) {
    result.metrics["executions"] = runs;
  }
  if (!variant.is_python() || prepared.trial->startup_ms > 0) {
    result.metrics["startup_ms"] = prepared.trial->startup_ms;
  }
  result.metrics.insert(prepared.trial->metrics.begin(),
                        prepared.trial->metrics.end());
  if (variant.on_gpu()) {
    result.labels["l2"] = "warm";
    AddScheduleMetrics(variant, result.metrics);
    if (const int64_t more = prepared.trial->workspace_bytes; more > 0) {
      result.metrics["peak_device_bytes"] += static_cast<double>(more);
    }
  }
  AddSampleMetrics(variant, prepared.job.samples, result);
  std::vector<std::vector<double>> alone_ms;
  alone_ms.reserve(prepared.alone.size());
  for (const SampledJob& job : prepared.alone) {
    alone_ms.push_back(job.samples_ms);
  }
  AddPartMetrics(variant, prepared.job.samples, alone_ms, result);
  if (floors_.contains(variant.floor)) {
    const PreparedTrial& floor = floors_.at(variant.floor);
    AddFloorMetrics(*variant.floor, Median(floor.job.samples_ms),
                    floor.operations, task_.gpu.ceilings, result);
    if (floor.variant == variant.name) {
      result.floor_samples_ms = floor.job.samples_ms;
    }
  }
}

}  // namespace streamlab
