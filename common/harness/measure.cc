#include "common/harness/measure.h"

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

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "common/base/status_macros.h"
#include "common/cuda/device.h"
#include "common/cuda/nvml.h"
#include "common/harness/case_metrics.h"
#include "common/harness/cooldown.h"
#include "common/harness/demonstration.h"
#include "common/harness/disturbance.h"
#include "common/harness/expectation.h"
#include "common/harness/inspect.h"
#include "common/harness/memory.h"
#include "common/harness/sampler.h"
#include "common/harness/worker_trial.h"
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

// A trial on its way to being timed.
struct Entrant {
  std::string variant;  // Of a floor, the first variant that has it.
  std::unique_ptr<Trial> trial;
  double estimate_ms = std::numeric_limits<double>::infinity();
  int64_t operations = 0;
  Contender contender;
};

class PointMeasurement {
 public:
  PointMeasurement(const PointRequest& request, const Options& options)
      : request_(request),
        options_(options),
        study_(*request.study),
        point_(DefinePoint(study_, request.point.params)),
        on_card_(Processor::kGpu, options.seed),
        on_host_(Processor::kCpu, options.seed) {
    for (const std::string& name : request.point.variants) {
      cases_.push_back(NewCase(point_.variant(name)));
    }
  }

  PointResult Run() && {
    ForEachSound([&](Case& result) {
      return Inspect(study_, point_.params(), result.id.variant, options_.seed);
    });
    ForEachSound([&](Case& result) { return Admit(result); });
    if (nvml_) {
      // Before verifying, so that the card is at work again when timing starts.
      static Cooldown cooldown;
      cooldown.Wait([&] { return !nvml_->Throttling().empty(); });
      disturbance_.NoteOthers(nvml_->OtherProcesses());
    }
    for (const Pass pass : VerifyingPasses(study_, /*small=*/false)) {
      Verify(pass);
    }
    ForEachSound([&](Case& result) {
      return ChooseFloor(point_.variant(result.id.variant));
    });
    auto reports = Time();
    ForEachSound([&](Case& result) {
      Record(result);
      RETURN_IF_ERROR(TimeGraphBuilding(result));
      return Probe(point_.variant(result.id.variant),
                   *entrants_.at(result.id.variant).trial, result);
    });
    Conclude();
    // Our own workers must be gone before others can be counted.
    entrants_.clear();
    if (nvml_) disturbance_.NoteOthers(nvml_->OtherProcesses());
    for (Case& result : cases_) {
      const Variant& variant = point_.variant(result.id.variant);
      if (OnGpu(variant)) disturbance_.Mark(result);
      if (variant.demonstration) CloseDemonstration(variant, result);
    }
    return {.cases = std::move(cases_),
            .benchmark_reports = std::move(reports)};
  }

 private:
  bool OnGpu(const Variant& variant) const {
    return point_.processor(variant) == Processor::kGpu;
  }

  Memory& MemoryOf(const Variant& variant) {
    return OnGpu(variant) ? on_card_ : on_host_;
  }

  Case NewCase(const Variant& variant) const {
    Case result = {
        .id = {request_.experiment, study_.name, variant.name, point_.params()},
        .baseline = study_.baseline,
        .labels = {{"processor", OnGpu(variant) ? "gpu" : "cpu"},
                   {"checked", variant.plain ? "no" : "yes"}}};
    if (variant.workers > 0) {
      result.labels["workers"] = ToString(variant.worker_kind);
    }
    if (!variant.traced || variant.worker_kind == WorkerKind::kMpsClients) {
      result.labels["traced"] = "no";
    }
    return result;
  }

  // Applies `step` to each case that is still ok, and retires those it fails.
  void ForEachSound(absl::FunctionRef<absl::Status(Case&)> step) {
    for (Case& result : cases_) {
      if (result.status != CaseStatus::kOk) continue;
      request_.announce(result.id.variant);
      const absl::Status status = step(result);
      if (absl::IsDeadlineExceeded(status)) request_.give_up(status);
      if (status.ok()) continue;
      result = NewCase(point_.variant(result.id.variant));
      result.End(status);
      entrants_.erase(result.id.variant);
    }
    request_.announce("");
  }

  // Opens the card. Unimplemented if there is none, or it lacks a feature.
  absl::Status Admit(const Case& result) {
    const Variant& variant = point_.variant(result.id.variant);
    if (!OnGpu(variant)) return absl::OkStatus();
    if (!request_.no_gpu.empty()) {
      return absl::UnimplementedError(request_.no_gpu);
    }
    if (variant.worker_kind == WorkerKind::kMpsClients && !options_.mps) {
      return absl::UnimplementedError("MPS runs only with --mps");
    }
    RETURN_IF_ERROR(OpenDevice(options_.device));
    const Machine machine = CurrentMachine();
    if (!nvml_) nvml_.emplace(machine);
    if (variant.worker_kind == WorkerKind::kProcesses) {
      RETURN_IF_ERROR(CanRunSeveralProcesses(machine));
    } else if (variant.worker_kind == WorkerKind::kMpsClients) {
      RETURN_IF_ERROR(CanRunMpsClients(machine));
    }
    const absl::Status met =
        variant.requirement ? variant.requirement() : absl::OkStatus();
    return met.ok() ? met : absl::UnimplementedError(met.message());
  }

  void Verify(Pass pass) {
    if (std::ranges::count(cases_, CaseStatus::kOk, &Case::status) == 0) return;
    const Point point = DefinePoint(study_, point_.params(), pass);
    const absl::StatusOr<Evaluation> expected =
        Expect(point, options_.seed, on_card_);
    ForEachSound([&](Case& result) -> absl::Status {
      RETURN_IF_ERROR(expected.status());
      const std::string& name = result.id.variant;
      const Variant& variant = point.variant(name);
      ASSIGN_OR_RETURN(std::unique_ptr<Trial> trial,
                       MakeTrial(study_, point, variant, options_,
                                 request_.context, MemoryOf(variant)));
      if (variant.demonstration) {
        return Observe(variant, *trial, *expected, result);
      }
      if (pass.exact) return trial->Verify(*expected);
      // A kernel's first launch loads it, which would serialise and hide a
      // race.
      ASSIGN_OR_RETURN(const Sample warm_up, trial->Run());
      RETURN_IF_ERROR(trial->Verify(*expected));
      Entrant& entrant = entrants_[name] = {.variant = name,
                                            .trial = std::move(trial),
                                            .estimate_ms = WallMs(warm_up)};
      if (entrant.estimate_ms < kControlBelowMs) {
        ASSIGN_OR_RETURN(const Sample warm, entrant.trial->Run());
        entrant.estimate_ms = WallMs(warm);
      }
      return absl::OkStatus();
    });
  }

  // Keeps the fastest of the floor's candidates, to be timed with the variants.
  // A floor that doesn't fit in memory is done without.
  absl::Status ChooseFloor(const Variant& variant) {
    const Floor* floor = variant.floor;
    if (floor == nullptr || floors_.contains(floor)) return absl::OkStatus();
    Entrant best;
    for (const Variant& candidate : floor->candidates) {
      const Schedule schedule = candidate.schedule(0);
      CHECK(Check(schedule).empty())
          << "in a floor, " << Describe(schedule, Check(schedule)[0]);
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
    CHECK(best.trial != nullptr) << "a floor has no candidate";
    floors_[floor] = std::move(best);
    return absl::OkStatus();
  }

  Contender ContenderFor(const Entrant& entrant, const std::string& name) {
    const auto run = [this, &entrant] {
      absl::StatusOr<Sample> sample = entrant.trial->Run();
      if (!sample.ok()) request_.give_up(sample.status());
      return std::move(sample).value();
    };
    return {.name = BenchmarkName(
                {request_.experiment, study_.name, name, point_.params()}),
            .prepare =
                [this, &entrant, run, is_floor = name.ends_with(".floor")] {
                  request_.announce(is_floor ? "" : entrant.variant);
                  if (nvml_ && disturbance_.IsDue()) {
                    disturbance_.NoteThrottling(nvml_->Throttling());
                  }
                  if (entrant.estimate_ms < kRewarmBelowMs) run();
                },
            .run = run};
  }

  std::map<std::string, std::string> Time() {
    std::vector<Contender*> contenders;
    double round_ms = 0;
    const auto enter = [&](const Entrant& entrant, Contender& contender,
                           const std::string& name) {
      if (!contender.name.empty()) return;
      contender = ContenderFor(entrant, name);
      contenders.push_back(&contender);
      round_ms +=
          entrant.estimate_ms * (entrant.estimate_ms < kRewarmBelowMs ? 2 : 1);
    };
    for (const Case& result : cases_) {
      if (result.status != CaseStatus::kOk) continue;
      const std::string& name = result.id.variant;
      Entrant& entrant = entrants_.at(name);
      enter(entrant, entrant.contender, name);
      if (name == study_.baseline && (request_.insist_on_control ||
                                      entrant.estimate_ms < kControlBelowMs)) {
        enter(entrant, control_, name + ".control");
      }
      if (const Floor* floor = point_.variant(name).floor;
          floors_.contains(floor)) {
        enter(floors_.at(floor), floors_.at(floor).contender, name + ".floor");
      }
    }
    if (contenders.empty()) return {};
    return TakeSamples(contenders, SampleCount(options_.preset, round_ms),
                       options_);
  }

  void Record(Case& result) const {
    const Variant& variant = point_.variant(result.id.variant);
    const Entrant& entrant = entrants_.at(variant.name);
    result.samples_ms = entrant.contender.samples_ms;
    if (variant.name == study_.baseline) {
      result.control_ms = control_.samples_ms;
    }
    result.metrics["startup_ms"] = entrant.trial->startup_ms;
    result.metrics.insert(entrant.trial->metrics.begin(),
                          entrant.trial->metrics.end());
    if (OnGpu(variant)) {
      result.labels["l2"] = "warm";
      AddScheduleMetrics(variant, result.metrics);
      if (const int64_t more = entrant.trial->workspace_bytes; more > 0) {
        result.metrics["peak_device_bytes"] += static_cast<double>(more);
      }
    }
    if (OnGpu(variant) || variant.plain) {
      AddSampleMetrics(variant, entrant.contender.samples, result);
    }
    if (floors_.contains(variant.floor)) {
      const Entrant& floor = floors_.at(variant.floor);
      AddFloorMetrics(*variant.floor, Median(floor.contender.samples_ms),
                      floor.operations, request_.ceilings, result);
      if (floor.variant == variant.name) {
        result.floor_samples_ms = floor.contender.samples_ms;
      }
    }
    if (variant.reporter) {
      variant.reporter(entrant.contender.samples, result.metrics);
    }
  }

  // The first graph of a process pays for more than itself, so these are later
  // ones.
  absl::Status TimeGraphBuilding(Case& result) {
    const Variant& variant = point_.variant(result.id.variant);
    if (!variant.as_graph || !OnGpu(variant) || variant.workers > 0) {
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

  void Conclude() {
    Outcome outcome = {.calibration = request_.calibration};
    if (request_.ceilings) {
      outcome.arithmetic_tflop_per_s =
          request_.ceilings->arithmetic_tflop_per_s;
    }
    for (Case& result : cases_) {
      if (result.status == CaseStatus::kOk) outcome.cases.push_back(&result);
    }
    if (point_.conclude() && !outcome.cases.empty()) point_.conclude()(outcome);
  }

  const PointRequest& request_;
  const Options& options_;
  const Study& study_;
  const Point point_;
  Memory on_card_;  // These two outlive the trials below.
  Memory on_host_;
  std::optional<Nvml> nvml_;  // Once the card is open.
  Disturbance disturbance_;
  std::vector<Case> cases_;
  std::map<std::string, Entrant> entrants_;
  std::map<const Floor*, Entrant> floors_;
  Contender control_;
};

}  // namespace

PointResult MeasurePoint(const PointRequest& request, const Options& options) {
  return PointMeasurement(request, options).Run();
}

}  // namespace streamlab
