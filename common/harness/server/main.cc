// An experiment's program, NAME.studies. The runner starts it with the user's
// arguments, and it answers the tasks of protocol/messages.h until the channel
// closes.

#include <unistd.h>

#include <cstdio>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "common/base/files.h"
#include "common/base/status_macros.h"
#include "common/cuda/card/ceilings.h"
#include "common/cuda/device.h"
#include "common/harness/measure/measure.h"
#include "common/harness/measure/rerun.h"
#include "common/harness/select/inspect.h"
#include "common/harness/select/selection.h"
#include "common/harness/server/doctor.h"
#include "common/trace/perfetto.h"
#include "common/trace/summary.h"
#include "common/workers/child_process.h"
#include "common/workers/worker.h"

namespace streamlab {

namespace {

Channel& Runner() {
  static Channel channel = ConnectToParent();
  return channel;
}

// Reports `error` and exits at once, whatever other threads are doing.
[[noreturn]] void ExitWithError(const absl::Status& error) {
  Runner().Send(error);
  _exit(1);
}

void SizeForCard(const GpuFacts& gpu) {
  if (gpu.gpu_skipped.empty()) {
    UseCard({gpu.sm_count, gpu.sm_threads, gpu.l2_bytes, /*is_present=*/true});
  }
}

absl::StatusOr<std::string> Perform(const DoctorTask&, const Options& options) {
  return FormatDoctorLines(Examine(options.device));
}

absl::StatusOr<std::string> Perform(const IdentifyGpuTask&,
                                    const Options& options) {
  return DeviceUuid(options.device).value_or("");
}

absl::StatusOr<GpuFacts> Perform(const DescribeGpuTask&,
                                 const Options& options) {
  const absl::StatusOr<DeviceInfo> device =
      OpenAndDescribeDevice(options.device);
  if (!device.ok()) {
    return GpuFacts{ToolkitVersion(), std::string(device.status().message())};
  }
  const absl::StatusOr<Ceilings> ceilings = MeasureCeilings();
  return GpuFacts{
      .toolkit = ToolkitVersion(),
      .card = device->name,
      .driver = device->driver.value_or(""),
      .compute_capability = device->compute_capability,
      .sm_count = device->sm_count,
      .sm_threads = device->sm_threads,
      .memory_bytes = device->memory_bytes,
      .l2_bytes = device->l2_bytes,
      .context_device_bytes = device->context_device_bytes,
      .context_host_bytes = device->context_host_bytes,
      .under_mps = device->machine.under_mps == true,
      .exclusive_process = !CanRunSeveralProcesses(device->machine).ok(),
      .other_processes = device->other_processes,
      .ceilings = ceilings.ok() ? std::optional(*ceilings) : std::nullopt,
      .ceilings_skipped = std::string(ceilings.status().message())};
}

absl::StatusOr<SelectTask::Answer> Perform(const SelectTask& task,
                                           const Options& options) {
  Options wanted = options;
  wanted.is_named = task.is_named;
  return SelectStudies(task.experiment, wanted, task.only);
}

absl::StatusOr<std::string> Perform(const ExplainTask& task, const Options&) {
  const Study& study = FindStudy(task.id.study);
  const PointDefinition point = PointDefinition::Of(study, task.id.params);
  return (task.id.variant == study.baseline ? point.description : "") +
         Explain(point.variant(task.id.variant));
}

absl::StatusOr<PointResult> Perform(const MeasureTask& task,
                                    const Options& options) {
  SizeForCard(task.gpu);
  const auto announce = [](const Running& running) {
    Runner().Send(EncodeReply(running));
  };
  return MeasurePoint(task, options, {announce, ExitWithError});
}

absl::StatusOr<TraceResult> Perform(const TraceTask& task,
                                    const Options& options) {
  SizeForCard(task.gpu);
  ASSIGN_OR_RETURN(const Trace trace, TraceCase(task, options));
  return TraceResult{Summarize(task.id, trace, task.with_timeline),
                     ToPerfetto(trace)};
}

absl::StatusOr<std::string> Perform(const RecommendTask& task, const Options&) {
  return FindStudy(task.cases.at(0).id.study).recommend(task.cases);
}

absl::Status Serve(const std::vector<std::string>& arguments) {
  ASSIGN_OR_RETURN(const Options options, ParseOptions(arguments));
  for (const Study& study : AllStudies()) {
    if (study.read_workload == nullptr || options.workload.empty()) continue;
    RETURN_IF_ERROR(study.read_workload(UserPath(options.workload)));
  }
  const auto perform = [&]<typename T>(const T& task) -> absl::Status {
    ASSIGN_OR_RETURN(typename T::Answer answer, Perform(task, options));
    Runner().Send(EncodeReply(std::move(answer)));
    return absl::OkStatus();
  };
  for (auto text = Runner().Receive(); text.ok(); text = Runner().Receive()) {
    RETURN_IF_ERROR(std::visit(perform, DecodeTask(*text)));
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
  if (!status.ok()) streamlab::ExitWithError(status);
  return 0;
}
