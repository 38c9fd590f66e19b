// //analysis:diagnose predicts from one trace what a cure will gain. Trace a
// program, diagnose it, cure it and time both: how near were the predictions?

#include "common/diagnosis/diagnosis.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "common/harness/measure/rerun.h"
#include "common/harness/study.h"
#include "common/model/fit.h"
#include "common/results/statistics.h"
#include "common/trace/processes.h"
#include "experiments/stream_overlap/studies/diagnosis/programs.h"
#include "experiments/stream_overlap/studies/diagnosis/wait_grade.h"

namespace streamlab {
namespace {

constexpr int kTraces = 5;

// Those of the calibration, as a user would give with --bus.
std::optional<BusRates> MeasuredBus(const Outcome& outcome) {
  const absl::StatusOr<PipelineModel> model =
      FitPipelineModel(outcome.calibration);
  if (!model.ok()) return std::nullopt;
  return BusRates{1e-6 / model->upload.ms_per_byte,
                  1e-6 / model->download.ms_per_byte,
                  1e-6 / model->two_way.ms_per_byte};
}

void SetPrediction(const std::vector<double>& predictions_ms,
                   const std::string& error, Case& result) {
  const double predicted_ms = Median(predictions_ms);
  result.metrics["predicted_ms"] = predicted_ms;
  result.metrics[error] =
      std::abs(predicted_ms / Median(result.samples_ms) - 1);
}

void SetGrade(const WaitGrade& sum, size_t traces, Metrics& metrics) {
  metrics["waits"] = sum.written / static_cast<double>(traces);
  if (sum.written > 0) {
    metrics["missed_waits_fraction"] = 1 - 1.0 * sum.found / sum.written;
  }
  if (sum.inferred > 0) {
    metrics["wrong_waits_fraction"] = 1 - 1.0 * sum.right / sum.inferred;
  }
}

// Only the program as it is gets traced, and the diagnosis sees no timing.
void Predict(const FaultyProgram& program, const Outcome& outcome) {
  Case* const faulty = outcome.Find("as_it_is");
  if (faulty == nullptr) return;
  faulty->labels["cure"] = program.cure;
  const absl::StatusOr<std::vector<Trace>> traces =
      TraceInNewProcess(faulty->id, kTraces);
  if (!traces.ok()) {
    faulty->labels["not_traced"] = traces.status().message();
    return;
  }
  std::vector<double> before_ms;
  std::vector<double> after_ms;
  const Schedule schedule = MakeFaultyProgram(program, false, false);
  WaitGrade grade;
  for (const Trace& trace : *traces) {
    const Timeline timeline = JoinProcesses(trace);
    if (trace.dropped > 0 || timeline.operations.empty()) continue;
    const diagnosis::Diagnosis found =
        diagnosis::Diagnose(timeline, MeasuredBus(outcome));
    if (!AddWaitGrade(schedule, found.history, grade)) continue;
    before_ms.push_back(found.step_ms);
    after_ms.push_back(found.what_if.at(program.cure).ms);
    faulty->labels["first_finding"] = NameOf(found.findings[0].cause);
  }
  if (before_ms.empty()) {
    faulty->labels["not_traced"] = "every trace lost records";
    return;
  }
  SetGrade(grade, before_ms.size(), faulty->metrics);
  SetPrediction(before_ms, "step_error_fraction", *faulty);
  if (Case* cured = outcome.Find("cured")) {
    SetPrediction(after_ms, "cure_error_fraction", *cured);
  }
}

void Define(Point& point) {
  const FaultyProgram& program = *std::ranges::find(
      FaultyPrograms(), point.Text("program"), &FaultyProgram::name);
  point.Add("as_it_is", MakeFaultyProgram, program, false, point.small());
  Variant& cured =
      point.Add("cured", MakeFaultyProgram, program, true, point.small());
  if (program.cure == "graph") cured.AsGraph();
  point.AfterTiming(std::bind_front(Predict, program));
}

Axis Programs() {
  Axis axis = {.name = "program",
               .quick = {"pageable_round_trips", "short_branches",
                         "read_backs_on_streams"}};
  for (const FaultyProgram& program : FaultyPrograms()) {
    axis.choices.push_back(program.name);
    axis.paper.emplace_back(program.name);
  }
  return axis;
}

STREAMLAB_STUDY({
    .name = "diagnosis",
    .baseline = "as_it_is",
    .axes = {Programs()},
    .calibrated_by = "calibration",
    .define = Define,
});

}  // namespace

}  // namespace streamlab
