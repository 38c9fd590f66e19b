#include "common/harness/measure/measure.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <deque>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "common/base/clock.h"
#include "common/base/status_macros.h"
#include "common/cuda/card/nvml.h"
#include "common/cuda/device.h"
#include "common/harness/define/misuse.h"
#include "common/harness/measure/case_metrics.h"
#include "common/harness/measure/cooldown.h"
#include "common/harness/measure/demonstration.h"
#include "common/harness/measure/disturbance.h"
#include "common/harness/measure/part_metrics.h"
#include "common/harness/measure/sampler.h"
#include "common/harness/measure/trial/expectation.h"
#include "common/harness/measure/trial/memory.h"
#include "common/harness/measure/trial/worker_trial.h"
#include "common/harness/plan/inspect.h"
#include "common/harness/plan/plan.h"
#include "common/results/statistics.h"
#include "common/schedule/checker.h"

namespace streamlab {
namespace {

// A case shorter than this runs once more before each sample, so that no sample
// pays for the caches that its neighbour left.
constexpr double kRewarmBelowMs = 20;

// A baseline shorter than this always gets a control.
constexpr double kControlBelowMs = 100;

constexpr int kGraphBuilds = 5;

// A trial that has been verified and warmed.
struct PreparedTrial {
  std::string variant;  // Of a floor, the first variant that has it.
  std::unique_ptr<Trial> trial;
  double estimate_ms = std::numeric_limits<double>::infinity();
  int64_t operations = 0;
  SampledJob job;
  std::deque<SampledJob> alone;  // Of each part, if there are several.
};

class PointMeasurement {
 public:
  PointMeasurement(const MeasureTask& task, const Options& options,
                   const MeasureHooks& hooks)
      : task_(task),
        hooks_(hooks),
        options_(options),
        study_(FindStudy(task.cases[0].study)),
        point_(PointDefinition::Of(study_, task.cases[0].params)),
        on_card_(Processor::kGpu, options.seed),
        on_host_(Processor::kCpu, options.seed) {
    for (const CaseId& id : task.cases) {
      cases_.push_back(NewCase(point_.variant(id.variant)));
    }
  }

  PointResult Run() && {
    ForEachOkCase([&](Case& result) {
      return Inspect(study_, point_.params, result.id.variant, options_.seed);
    });
    ForEachOkCase([&](Case& result) { return OpenCardFor(result); });
    if (nvml_) {
      // Before verifying, so that the card is at work again when timing starts.
      static Cooldown cooldown;
      cooldown.Wait([&] { return !nvml_->Throttling().empty(); });
      disturbance_.NoteOthers(nvml_->OtherProcesses());
    }
    for (const Pass pass : VerifyingPasses(study_, /*small=*/false)) {
      Verify(pass);
    }
    ForEachOkCase([&](Case& result) {
      return ChooseFloor(point_.variant(result.id.variant));
    });
    auto reports = Time();
    ForEachOkCase([&](Case& result) {
      Record(result);
      RETURN_IF_ERROR(TimeGraphBuilding(result));
      return Probe(point_.variant(result.id.variant),
                   *prepared_.at(result.id.variant).trial, result);
    });
    RunAfterTiming();
    // Our own workers must be gone before others can be counted.
    prepared_.clear();
    if (nvml_) disturbance_.NoteOthers(nvml_->OtherProcesses());
    for (Case& result : cases_) {
      const VariantDefinition& variant = point_.variant(result.id.variant);
      if (variant.on_gpu()) disturbance_.Mark(result);
      if (variant.is_demonstration()) CloseDemonstration(variant, result);
    }
    return {.cases = std::move(cases_),
            .benchmark_reports = std::move(reports)};
  }

 private:
  Memory& MemoryOf(const VariantDefinition& variant) {
    return variant.on_gpu() ? on_card_ : on_host_;
  }

  Case NewCase(const VariantDefinition& variant) const {
    Case result = {.id = {task_.cases[0].experiment, study_.name, variant.name,
                          point_.params},
                   .baseline = study_.baseline,
                   .labels = {{"processor", variant.on_gpu() ? "gpu" : "cpu"},
                              {"checked", variant.is_plain() ? "no" : "yes"}}};
    if (variant.workers() != nullptr) {
      result.labels["workers"] = ToString(variant.workers()->kind);
    }
    if (!variant.traced || variant.RunsOn(WorkerKind::kMpsClients)) {
      result.labels["traced"] = "no";
    }
    return result;
  }

  void Announce(const std::string& variant) const {
    hooks_.announce({variant, std::max(0.0, expected_end_ms_ - NowMs())});
  }

  // Applies `step` to each case that is still ok, and ends those that fail.
  void ForEachOkCase(absl::FunctionRef<absl::Status(Case&)> step) {
    for (Case& result : cases_) {
      if (result.status != CaseStatus::kOk) continue;
      Announce(result.id.variant);
      const absl::Status status = step(result);
      if (absl::IsDeadlineExceeded(status) ||
          (absl::IsInvalidArgument(status) && study_.needs_job)) {
        hooks_.exit_with_error(status);
      }
      if (status.ok()) continue;
      result = NewCase(point_.variant(result.id.variant));
      result.End(status);
      prepared_.erase(result.id.variant);
    }
    Announce("");
  }

  // Opens the card. Unimplemented if there is none, or it lacks a feature.
  absl::Status OpenCardFor(const Case& result) {
    const VariantDefinition& variant = point_.variant(result.id.variant);
    if (!variant.on_gpu()) return absl::OkStatus();
    if (!task_.gpu.gpu_skipped.empty()) {
      return absl::UnimplementedError(task_.gpu.gpu_skipped);
    }
    if (variant.RunsOn(WorkerKind::kMpsClients) && !options_.mps) {
      return absl::UnimplementedError("MPS runs only with --mps");
    }
    RETURN_IF_ERROR(OpenDevice(options_.device));
    const Machine machine = CurrentMachine();
    if (!nvml_) nvml_.emplace(machine);
    if (variant.RunsOn(WorkerKind::kProcesses)) {
      RETURN_IF_ERROR(CanRunSeveralProcesses(machine));
    } else if (variant.RunsOn(WorkerKind::kMpsClients)) {
      RETURN_IF_ERROR(CanRunMpsClients(machine));
    }
    for (const auto& requirement : variant.requirements) {
      if (const absl::Status met = requirement(); !met.ok()) {
        return absl::UnimplementedError(met.message());
      }
    }
    return absl::OkStatus();
  }

  void Verify(Pass pass) {
    if (std::ranges::count(cases_, CaseStatus::kOk, &Case::status) == 0) return;
    const PointDefinition point =
        PointDefinition::Of(study_, point_.params, pass);
    const absl::StatusOr<Evaluation> expected =
        Expect(point, options_.seed, on_card_);
    const double start_ms = NowMs();
    const auto total = static_cast<double>(
        std::ranges::count(cases_, CaseStatus::kOk, &Case::status));
    double begun = 0;
    ForEachOkCase([&](Case& result) -> absl::Status {
      RETURN_IF_ERROR(expected.status());
      // The variants that are left are taken to be as slow to set up.
      const absl::Cleanup estimate = [&] {
        expected_end_ms_ = start_ms + (NowMs() - start_ms) * total / ++begun;
      };
      const std::string& name = result.id.variant;
      const VariantDefinition& variant = point.variant(name);
      ASSIGN_OR_RETURN(std::unique_ptr<Trial> trial,
                       MakeTrial(study_, point, variant, options_, task_.gpu,
                                 MemoryOf(variant)));
      if (variant.is_demonstration()) {
        return Observe(variant, *trial, *expected, result);
      }
      if (pass.exact) return trial->Verify(*expected);
      // A kernel's first launch loads it, which would serialise and hide a
      // race.
      ASSIGN_OR_RETURN(const Sample warm_up, trial->Run());
      RETURN_IF_ERROR(trial->Verify(*expected));
      PreparedTrial& prepared =
          prepared_[name] = {.variant = name,
                             .trial = std::move(trial),
                             .estimate_ms = WallMs(warm_up)};
      if (prepared.estimate_ms < kControlBelowMs) {
        ASSIGN_OR_RETURN(const Sample warm, prepared.trial->Run());
        prepared.estimate_ms = WallMs(warm);
      }
      return absl::OkStatus();
    });
  }

  // Keeps the fastest of the floor's candidates, to be timed with the variants.
  // A floor that doesn't fit in memory is done without.
  absl::Status ChooseFloor(const VariantDefinition& variant) {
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
      auto made = MakeLocalTrial(point_, candidate, 0, MemoryOf(candidate));
      if (absl::IsResourceExhausted(made.status())) return absl::OkStatus();
      ASSIGN_OR_RETURN(std::unique_ptr<Trial> trial, std::move(made));
      std::vector<double> times(
          WallMs(trial->Run().value()) < kRewarmBelowMs ? 15 : 1);
      std::ranges::generate(times,
                            [&] { return WallMs(trial->Run().value()); });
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

  SampledJob JobFor(const PreparedTrial& prepared, const std::string& name) {
    const auto run = [this, &prepared] {
      absl::StatusOr<Sample> sample = prepared.trial->Run();
      if (!sample.ok()) hooks_.exit_with_error(sample.status());
      return std::move(sample).value();
    };
    return {.name = BenchmarkName(
                {task_.cases[0].experiment, study_.name, name, point_.params}),
            .prepare =
                [this, &prepared, run, is_floor = name.ends_with(".floor")] {
                  Announce(is_floor ? "" : prepared.variant);
                  if (nvml_ && disturbance_.IsDue()) {
                    disturbance_.NoteThrottling(nvml_->Throttling());
                  }
                  if (prepared.estimate_ms < kRewarmBelowMs) run();
                },
            .run = run};
  }

  SampledJob AloneJobFor(const PreparedTrial& prepared, int part) {
    const std::string& name = point_.variant(prepared.variant).parts[part].name;
    SampledJob job = JobFor(prepared, prepared.variant + "." + name + "_alone");
    job.run = [this, &prepared, part] {
      const absl::StatusOr<double> card_ms = prepared.trial->RunAlone(part);
      if (!card_ms.ok()) hooks_.exit_with_error(card_ms.status());
      return Sample{{.total_ms = card_ms.value()}};
    };
    return job;
  }

  std::map<std::string, std::string> Time() {
    std::vector<SampledJob*> jobs;
    double round_ms = 0;
    const auto enter = [&](const PreparedTrial& prepared, SampledJob& job,
                           const std::string& name) {
      if (!job.name.empty()) return;
      job = JobFor(prepared, name);
      jobs.push_back(&job);
      round_ms += prepared.estimate_ms *
                  (prepared.estimate_ms < kRewarmBelowMs ? 2 : 1);
    };
    for (const Case& result : cases_) {
      if (result.status != CaseStatus::kOk) continue;
      const std::string& name = result.id.variant;
      PreparedTrial& prepared = prepared_.at(name);
      enter(prepared, prepared.job, name);
      if (name == study_.baseline && (task_.force_control || study_.needs_job ||
                                      prepared.estimate_ms < kControlBelowMs)) {
        enter(prepared, control_, name + ".control");
      }
      const int parts = static_cast<int>(point_.variant(name).parts.size());
      for (int part = 0; parts > 1 && part < parts; ++part) {
        jobs.push_back(
            &prepared.alone.emplace_back(AloneJobFor(prepared, part)));
        round_ms += prepared.estimate_ms;
      }
      if (const Floor* floor = point_.variant(name).floor;
          floors_.contains(floor)) {
        enter(floors_.at(floor), floors_.at(floor).job, name + ".floor");
      }
    }
    if (jobs.empty()) return {};
    const int least =
        options_.preset == Preset::kSmoke ? 0 : point_.least_samples;
    const int count = std::max(least, SampleCount(options_.preset, round_ms));
    expected_end_ms_ = NowMs() + count * round_ms;
    return TakeSamples(jobs, count, options_);
  }

  void Record(Case& result) const {
    const VariantDefinition& variant = point_.variant(result.id.variant);
    const PreparedTrial& prepared = prepared_.at(variant.name);
    result.samples_ms = prepared.job.samples_ms;
    if (variant.name == study_.baseline) {
      result.control_ms = control_.samples_ms;
    }
    result.metrics["startup_ms"] = prepared.trial->startup_ms;
    result.metrics.insert(prepared.trial->metrics.begin(),
                          prepared.trial->metrics.end());
    if (variant.on_gpu()) {
      result.labels["l2"] = "warm";
      AddScheduleMetrics(variant, result.metrics);
      if (const int64_t more = prepared.trial->workspace_bytes; more > 0) {
        result.metrics["peak_device_bytes"] += static_cast<double>(more);
      }
    }
    if (variant.on_gpu() || variant.is_plain()) {
      AddSampleMetrics(variant, prepared.job.samples, result);
    }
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
    for (const Variant::Reporter& reporter : variant.reporters) {
      CallStudy(variant.where,
                [&] { reporter(prepared.job.samples, result.metrics); });
    }
  }

  // The first graph of a process pays for more than itself, so these are later
  // ones.
  absl::Status TimeGraphBuilding(Case& result) {
    const VariantDefinition& variant = point_.variant(result.id.variant);
    if (!variant.is_graph() || variant.workers() != nullptr) {
      return absl::OkStatus();
    }
    std::vector<double> times;
    for (int i = 0; i < kGraphBuilds; ++i) {
      ASSIGN_OR_RETURN(const std::unique_ptr<Trial> trial,
                       MakeLocalTrial(point_, variant, 0, on_card_));
      times.push_back(trial->graph_build_ms);
    }
    result.metrics["graph_build_ms"] = Median(times);
    return absl::OkStatus();
  }

  void RunAfterTiming() {
    Outcome outcome = {.calibration = task_.calibration};
    if (task_.gpu.ceilings) {
      outcome.arithmetic_tflop_per_s =
          task_.gpu.ceilings->arithmetic_tflop_per_s;
    }
    for (Case& result : cases_) {
      if (result.status == CaseStatus::kOk) outcome.cases.push_back(&result);
    }
    if (outcome.cases.empty()) return;
    if (const Case* baseline = outcome.Find(study_.baseline)) {
      for (Case* result : outcome.cases) {
        AddBackgroundFraction(point_.variant(result->id.variant), *baseline,
                              *result);
      }
    }
    for (const auto& function : point_.after_timing) {
      CallStudy(study_.where, [&] { function(outcome); });
    }
  }

  const MeasureTask& task_;
  const MeasureHooks& hooks_;
  const Options& options_;
  const Study& study_;
  const PointDefinition point_;
  Memory on_card_;  // These two outlive the trials below.
  Memory on_host_;
  std::optional<Nvml> nvml_;  // Once the card is open.
  Disturbance disturbance_;
  std::vector<Case> cases_;
  std::map<std::string, PreparedTrial> prepared_;
  std::map<const Floor*, PreparedTrial> floors_;
  SampledJob control_;
  double expected_end_ms_ = 0;  // Of the stage that the point is in.
};

}  // namespace

PointResult MeasurePoint(const MeasureTask& task, const Options& options,
                         const MeasureHooks& hooks) {
  return PointMeasurement(task, options, hooks).Run();
}

}  // namespace streamlab
