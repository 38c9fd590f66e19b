#include "common/harness/measure/measure.h"

#include <algorithm>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "common/base/clock.h"
#include "common/base/status_macros.h"
#include "common/cuda/card/nvml.h"
#include "common/cuda/device.h"
#include "common/harness/define/misuse.h"
#include "common/harness/measure/case_metrics.h"
#include "common/harness/measure/demonstration.h"
#include "common/harness/measure/disturbance.h"
#include "common/harness/measure/part_metrics.h"
#include "common/harness/measure/timed_trials.h"
#include "common/harness/measure/trial/expectation.h"
#include "common/harness/measure/trial/memory.h"
#include "common/harness/measure/trial/python_trials.h"
#include "common/harness/measure/trial/worker_trial.h"
#include "common/harness/select/inspect.h"
#include "common/results/statistics.h"

namespace streamlab {
namespace {

constexpr int kGraphBuilds = 5;

// Which of a point's cases a step is for.
enum class Language { kCpp, kPython, kEither };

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
        on_host_(Processor::kCpu, options.seed),
        python_(study_, point_, cases_, options, task.gpu),
        timed_(study_, point_, task, options, HooksForTiming()) {
    for (const CaseId& id : task.cases) {
      cases_.push_back(NewCase(point_.variant(id.variant)));
    }
  }

  PointResult Run() && {
    ForEachOkCase(Language::kCpp, [&](Case& result) {
      return Inspect(study_, point_.params, result.id.variant, options_.seed);
    });
    ForEachOkCase(Language::kEither,
                  [&](Case& result) { return OpenCardFor(result); });
    if (nvml_) {
      // Before verifying, so that the card is at work again when timing starts.
      static Cooldown cooldown;
      cooldown.Wait([&] { return !nvml_->Throttling().empty(); });
      disturbance_.NoteOthers(nvml_->OtherProcesses());
    }
    for (const Pass pass : VerifyingPasses(study_, /*small=*/false)) {
      Verify(pass);
    }
    ForEachOkCase(Language::kEither, [&](Case& result) {
      return timed_.ChooseFloor(
          VariantOf(result),
          std::bind_front(&PointMeasurement::MemoryOf, this));
    });
    // Last, so that a peer is what gives way if memory runs short.
    ForEachOkCase(Language::kPython,
                  [&](Case& result) { return SetUpPeer(VariantOf(result)); });
    timed_.Time(cases_);
    for (Case* result : OkCases(Language::kEither)) timed_.Record(*result);
    ForEachOkCase(Language::kPython,
                  [&](Case& result) { return python_.Finish(result); });
    ForEachOkCase(Language::kEither,
                  [&](Case& result) { return AddLateMetrics(result); });
    RunAfterTiming();
    // Our own workers must be gone before others can be counted.
    timed_.DropVariants();
    python_.Stop();
    if (nvml_) disturbance_.NoteOthers(nvml_->OtherProcesses());
    for (Case& result : cases_) {
      const VariantDefinition& variant = VariantOf(result);
      if (variant.on_gpu()) disturbance_.Mark(result);
      if (variant.is_demonstration()) CloseDemonstration(variant, result);
    }
    return {std::move(cases_), std::move(crowded_out_)};
  }

 private:
  Memory& MemoryOf(const VariantDefinition& variant) {
    return variant.on_gpu() ? on_card_ : on_host_;
  }

  Case NewCase(const VariantDefinition& variant) const {
    Case result = {
        .id = {task_.cases[0].experiment, study_.name, variant.name,
               point_.params},
        .baseline = study_.baseline,
        .labels = {{"processor", variant.on_gpu() ? "gpu" : "cpu"},
                   {"checked", variant.has_schedule() ? "yes" : "no"}}};
    if (variant.workers) {
      result.labels["workers"] = ToString(variant.workers->kind);
    }
    if (variant.is_python()) result.labels["language"] = "python";
    if (!variant.traced || variant.RunsOn(WorkerKind::kMpsClients)) {
      result.labels["traced"] = "no";
    }
    return result;
  }

  void Announce(const std::string& variant) const {
    hooks_.announce({variant, std::max(0.0, expected_end_ms_ - NowMs())});
  }

  TimingHooks HooksForTiming() {
    return {.expect_ms = [this](double ms) { expected_end_ms_ = NowMs() + ms; },
            .before_sample =
                [this](const std::string& blamed) {
                  Announce(blamed);
                  if (nvml_ && disturbance_.IsDue()) {
                    disturbance_.NoteThrottling(nvml_->Throttling());
                  }
                },
            .exit_with_error = hooks_.exit_with_error};
  }

  const VariantDefinition& VariantOf(const Case& result) const {
    return point_.variant(result.id.variant);
  }

  std::vector<Case*> OkCases(Language language) {
    std::vector<Case*> found;
    for (Case& result : cases_) {
      const Language own =
          VariantOf(result).is_python() ? Language::kPython : Language::kCpp;
      if (result.status == CaseStatus::kOk &&
          (language == own || language == Language::kEither)) {
        found.push_back(&result);
      }
    }
    return found;
  }

  // Applies `step` to each case that is still ok, and ends those that fail.
  void ForEachOkCase(Language language,
                     absl::FunctionRef<absl::Status(Case&)> step) {
    const std::vector<Case*> chosen = OkCases(language);
    const double start_ms = NowMs();
    for (double done = 0; Case* result : chosen) {
      const VariantDefinition& variant = VariantOf(*result);
      Announce(variant.name);
      const absl::Status status = step(*result);
      // The cases that are left are taken to be as slow as those so far.
      expected_end_ms_ = start_ms + (NowMs() - start_ms) *
                                        static_cast<double>(chosen.size()) /
                                        ++done;
      if (absl::IsDeadlineExceeded(status) ||
          (absl::IsInvalidArgument(status) && study_.needs_job)) {
        hooks_.exit_with_error(status);
      }
      if (status.ok()) continue;
      if (variant.is_python() && absl::IsResourceExhausted(status)) {
        crowded_out_.push_back(variant.name);
      }
      *result = NewCase(variant);
      result->End(status);
      timed_.Drop(variant.name);
    }
    Announce("");
  }

  // Opens the card. Unimplemented if there is none, or it lacks a feature.
  absl::Status OpenCardFor(const Case& result) {
    const VariantDefinition& variant = VariantOf(result);
    if (!variant.on_gpu()) return absl::OkStatus();
    if (!task_.gpu.gpu_skipped.empty()) {
      return absl::UnimplementedError(task_.gpu.gpu_skipped);
    }
    if (variant.RunsOn(WorkerKind::kMpsClients) && !options_.mps) {
      return absl::UnimplementedError("MPS runs only with --mps");
    }
    if (variant.is_python() && task_.gpu.exclusive_process) {
      // A context in this process would lock the script out.
      return !variant.workers || variant.RunsOn(WorkerKind::kThreads)
                 ? absl::OkStatus()
                 : absl::UnimplementedError(
                       "the card is in exclusive-process mode, so only one "
                       "process can use it");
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
    if (OkCases(Language::kCpp).empty()) return;
    const PointDefinition point =
        PointDefinition::Of(study_, point_.params, pass);
    const absl::StatusOr<Evaluation> expected =
        Expect(point, options_.seed, on_card_);
    ForEachOkCase(Language::kCpp, [&](Case& result) -> absl::Status {
      RETURN_IF_ERROR(expected.status());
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
      return timed_.Keep(name, std::move(trial), warm_up);
    });
  }

  // The script verifies its variant itself, before it lets it be sampled.
  absl::Status SetUpPeer(const VariantDefinition& variant) {
    ASSIGN_OR_RETURN(std::unique_ptr<Trial> trial,
                     python_.SetUp(variant, nvml_.has_value()));
    if (trial == nullptr) return absl::OkStatus();
    ASSIGN_OR_RETURN(const Sample warm_up, trial->Run());
    return timed_.Keep(variant.name, std::move(trial), warm_up);
  }

  // Adds the study's own metrics, and those that take further runs.
  absl::Status AddLateMetrics(Case& result) {
    const VariantDefinition& variant = VariantOf(result);
    const PreparedTrial* prepared = timed_.Find(variant.name);
    if (prepared == nullptr) return absl::OkStatus();
    for (const Variant::Reporter& reporter : variant.reporters) {
      CallStudy(variant.where,
                [&] { reporter(prepared->job.samples, result.metrics); });
    }
    RETURN_IF_ERROR(TimeGraphBuilding(result));
    return Probe(variant, *prepared->trial, result);
  }

  // The first graph of a process pays for more than itself, so these are later
  // ones.
  absl::Status TimeGraphBuilding(Case& result) {
    const VariantDefinition& variant = VariantOf(result);
    if (!variant.is_graph() || variant.workers) {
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
    const bool are_peers = point_.variant(study_.baseline).is_python();
    outcome.cases = OkCases(are_peers ? Language::kPython : Language::kCpp);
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
  PythonTrials python_;
  std::vector<std::string> crowded_out_;
  TimedTrials timed_;
  double expected_end_ms_ = 0;  // Of the stage that the point is in.
};

}  // namespace

PointResult MeasurePoint(const MeasureTask& task, const Options& options,
                         const MeasureHooks& hooks) {
  return PointMeasurement(task, options, hooks).Run();
}

}  // namespace streamlab
