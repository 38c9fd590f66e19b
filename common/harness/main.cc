// An experiment's program, NAME.studies. The runner starts it with the user's
// arguments and sends it tasks as JSON; it answers each, until the channel
// closes. While it measures, it also sends {"running": VARIANT}.

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <optional>
#include <string>
#include <vector>

#include "common/base/files.h"
#include "common/base/status_macros.h"
#include "common/cuda/ceilings.h"
#include "common/cuda/device.h"
#include "common/harness/doctor.h"
#include "common/harness/inspect.h"
#include "common/harness/measure.h"
#include "common/harness/plan.h"
#include "common/harness/rerun.h"
#include "common/harness/sampler.h"
#include "common/results/serialize.h"
#include "common/trace/summary.h"
#include "common/workers/child_process.h"
#include "common/workers/worker.h"

namespace streamlab {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Ceilings, device_copy_gb_per_s,
                                   upload_gb_per_s, download_gb_per_s,
                                   two_way_gb_per_s, arithmetic_tflop_per_s,
                                   launch_ms)

namespace {

Channel& Runner() {
  static Channel channel = ConnectToParent();
  return channel;
}

// Reports `error` and exits at once, whatever other threads are doing.
[[noreturn]] void GiveUp(const absl::Status& error) {
  Runner().Send(error);
  _exit(1);
}

absl::StatusOr<Json> Plan(const Json& task, const Options& options) {
  const std::string experiment = task["experiment"];
  std::optional<Selection> only;
  if (task.contains("only")) only = task["only"].get<Selection>();
  ASSIGN_OR_RETURN(const std::vector<PlannedStudy> plan,
                   PlanExperiment(experiment, options, only));
  Json studies = Json::array();
  for (const PlannedStudy& planned : plan) {
    const Study& study = *planned.study;
    StudyInfo info = {.experiment = experiment,
                      .name = study.name,
                      .question = study.question,
                      .presentation = study.presentation};
    if (study.read_workload != nullptr) info.axes.emplace_back(kWorkloadAxis);
    for (const Axis& axis : study.axes) {
      if (axis.optional && !options.axes.contains(axis.name)) continue;
      info.axes.push_back(axis.name);
    }
    Json points;
    for (const PlannedPoint& point : planned.points) {
      points.push_back({{"params", ToJson(point.params)},
                        {"variants", point.variants},
                        {"peers", point.peers},
                        {"environment", point.environment},
                        {"peer_job", point.peer_job},
                        {"uses_mps", point.uses_mps},
                        {"notices", point.notices}});
    }
    studies.push_back({{"info", ToJson(info)},
                       {"calibrated_by", study.calibrated_by},
                       {"points", points}});
  }
  return studies;
}

// The part of run.json that needs CUDA.
absl::StatusOr<Json> DescribeGpu(const Options& options) {
  Json facts = {{"toolkit", ToolkitVersion()}};
  const absl::StatusOr<DeviceInfo> opened =
      OpenAndDescribeDevice(options.device);
  if (!opened.ok()) {
    facts["gpu_skipped"] = opened.status().message();
    return facts;
  }
  const DeviceInfo& device = *opened;
  facts.update({{"card", device.name},
                {"compute_capability", device.compute_capability},
                {"sm_count", device.sm_count},
                {"sm_threads", device.sm_threads},
                {"memory_bytes", device.memory_bytes},
                {"l2_bytes", device.l2_bytes},
                {"context_device_bytes", device.context_device_bytes},
                {"context_host_bytes", device.context_host_bytes}});
  if (device.machine.under_mps == true) facts["under_mps"] = true;
  if (!CanRunSeveralProcesses(device.machine).ok()) {
    facts["exclusive_process"] = true;
  }
  if (device.driver) facts["driver"] = *device.driver;
  if (device.other_processes) {
    facts["other_processes"] = *device.other_processes;
  }
  if (const absl::StatusOr<Ceilings> ceilings = MeasureCeilings();
      ceilings.ok()) {
    facts["ceilings"] = *ceilings;
  } else {
    facts["ceilings_skipped"] = ceilings.status().message();
  }
  return facts;
}

absl::StatusOr<std::vector<Case>> CasesFromJson(const Json& lines) {
  std::vector<Case> cases;
  for (const Json& line : lines) {
    ASSIGN_OR_RETURN(cases.emplace_back(), CaseFromJson(line));
  }
  return cases;
}

absl::StatusOr<Json> Measure(const Json& task, PointRequest request,
                             const Options& options) {
  ASSIGN_OR_RETURN(request.calibration, CasesFromJson(task["calibration"]));
  const Json& gpu = task["gpu"];
  request.no_gpu = gpu.value("gpu_skipped", "");
  if (gpu.contains("ceilings")) {
    request.ceilings = gpu["ceilings"].get<Ceilings>();
  }
  request.insist_on_control = task["insist_on_control"];
  request.announce = [](const std::string& variant) {
    Runner().Send(Dump({{"running", variant}}));
  };
  request.give_up = GiveUp;
  const PointResult result = MeasurePoint(request, options);
  Json answer = {{"benchmark_reports", result.benchmark_reports}};
  for (const Case& measured : result.cases) {
    answer["cases"].push_back(ToJson(measured));
  }
  return answer;
}

absl::StatusOr<Json> TraceOne(const PointRequest& request,
                              const Options& options) {
  ASSIGN_OR_RETURN(const Trace trace, TraceCase(request, options));
  const CaseId id = {request.experiment, request.study->name,
                     request.point.variants[0], request.point.params};
  const bool with_timeline = std::ranges::any_of(
      request.study->presentation.timelines,
      [&](const std::string& selector) { return Selects(selector, id); });
  return Json{{"summary", ToJson(Summarize(id, trace, with_timeline))},
              {"perfetto", ToPerfetto(trace)}};
}

absl::StatusOr<Json> Perform(const Json& task, const Options& options) {
  const std::string kind = task["task"];
  if (kind == "doctor") return Json(FormatFindings(Examine(options.device)));
  if (kind == "identify_gpu") {
    return Json(DeviceUuid(options.device).value_or(""));
  }
  if (kind == "describe_gpu") return DescribeGpu(options);
  if (kind == "plan") return Plan(task, options);
  if (kind == "report") {
    ASSIGN_OR_RETURN(const std::vector<Case> cases,
                     CasesFromJson(task["cases"]));
    return Json(ReportStoredSamples(cases, options));
  }

  ASSIGN_OR_RETURN(const Params params, ParamsFromJson(task["params"]));
  PointRequest request = {.experiment = task["experiment"],
                          .study = &FindStudy(task["study"]),
                          .point = {params, task["variants"]}};
  if (const Json gpu = task.value("gpu", Json()); gpu.contains("sm_count")) {
    UseCard({.sm_count = gpu["sm_count"],
             .sm_threads = gpu["sm_threads"],
             .l2_bytes = gpu["l2_bytes"]});
    request.context = {gpu["context_device_bytes"], gpu["context_host_bytes"]};
  }
  if (kind == "measure") return Measure(task, request, options);
  if (kind == "trace") return TraceOne(request, options);
  if (kind == "repeat") {
    ASSIGN_OR_RETURN(const auto samples_ms, RepeatCase(request, options));
    return Json(samples_ms);
  }
  const Point point = DefinePoint(*request.study, params);
  const std::string& variant = request.point.variants[0];
  return Json((variant == request.study->baseline ? point.description() : "") +
              Explain(point.variant(variant)));
}

absl::Status Serve(const std::vector<std::string>& arguments) {
  ASSIGN_OR_RETURN(const Options options, ParseOptions(arguments));
  RETURN_IF_ERROR(InitializeSampler(options, [] {
    GiveUp(absl::InvalidArgumentError(
        "Google Benchmark rejects the value of a --benchmark_ flag"));
  }));
  for (const Study& study : AllStudies()) {
    if (study.read_workload == nullptr || options.workload.empty()) continue;
    RETURN_IF_ERROR(study.read_workload(UserPath(options.workload)));
  }
  for (auto task = Runner().Receive(); task.ok(); task = Runner().Receive()) {
    ASSIGN_OR_RETURN(const Json answer, Perform(Json::parse(*task), options));
    Runner().Send(Dump({{"answer", answer}}));
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace streamlab

int main(int argc, char** argv) {
  streamlab::ServeIfWorkerProcess(argc, argv);
  if (argc < 2 || std::string(argv[1]) != "--serve_runner") {
    std::fputs(
        "This program is the runner's. Use: tools/bazel run "
        "//experiments/NAME\n",
        stderr);
    return 2;
  }
  streamlab::Runner();  // From here on, this process dies with the runner.
  const absl::Status status = streamlab::Serve({argv + 2, argv + argc});
  if (!status.ok()) streamlab::GiveUp(status);
  return 0;
}
