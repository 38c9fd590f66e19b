#include "common/runner/runner.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <iterator>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/base/data_files.h"
#include "common/base/files.h"
#include "common/base/format.h"
#include "common/base/resource_limits.h"
#include "common/base/status_macros.h"
#include "common/harness/protocol/options.h"
#include "common/harness/protocol/peer_script.h"
#include "common/presentation/study_files.h"
#include "common/results/run.h"
#include "common/runner/output/benchmark_report.h"
#include "common/runner/output/ending.h"
#include "common/runner/output/progress.h"
#include "common/runner/output/provenance.h"
#include "common/runner/output/run_folder.h"
#include "common/runner/point_runner.h"
#include "common/runner/process/card_lock.h"
#include "common/runner/process/orphans.h"
#include "common/runner/unused_flags.h"
#include "common/runner/work_list.h"

namespace streamlab {
namespace {

absl::StatusOr<GpuFacts> DescribeGpu(ExperimentProcess& experiment,
                                     const Options& options) {
  ASSIGN_OR_RETURN(GpuFacts gpu, experiment.Ask(DescribeGpuTask()));
  experiment.Stop();
  const std::string& missing = gpu.gpu_skipped;
  if (!missing.empty() && options.device != 0) {
    return absl::InvalidArgumentError(
        absl::StrCat("--device=", options.device, " can't be used: ", missing));
  }
  if (!missing.empty() && options.require_gpu) {
    return absl::UnavailableError("--require_gpu: " + missing);
  }
  return gpu;
}

void PrintNotices(const Options& options, const WorkList& work,
                  std::ostream& log) {
  for (const auto& notices :
       {options.notices, work.notices, UnusedFlags(options, work)}) {
    for (const std::string& notice : notices) {
      log << "Notice: " << notice << "\n";
    }
  }
}

absl::StatusOr<int> Doctor(ExperimentProcess& experiment,
                           const Options& options, std::ostream& out) {
  ASSIGN_OR_RETURN(const std::string text, experiment.Ask(DoctorTask()));
  out << text;
  if (options.require_gpu) {
    RETURN_IF_ERROR(DescribeGpu(experiment, options).status());
  }
  return 0;
}

absl::Status MeasureInto(RunFolder& folder, const WorkList& work,
                         const GpuFacts& gpu, const Options& options,
                         const RunnerSetting& setting) {
  const std::string& no_gpu = gpu.gpu_skipped;
  if (!no_gpu.empty()) {
    setting.log << "The GPU cases are checked, but not timed: " << no_gpu
                << ".\n";
  }
  Progress progress(setting.log, setting.log_is_terminal
                                     ? Progress::Style::kOneLine
                                 : WantsTables(options, setting)
                                     ? Progress::Style::kEveryStep
                                     : Progress::Style::kEveryStage);
  PointRunner points(work, gpu, folder.earlier, folder.writer, progress);
  RETURN_IF_ERROR(points.MeasureAll());
  if (!options.benchmark_out.empty()) {
    RETURN_IF_ERROR(WriteFile(
        UserPath(options.benchmark_out),
        BenchmarkReport(points.AllCases(), options.benchmark_file, options)));
  }
  if (options.trace) {
    ASSIGN_OR_RETURN(const std::string obstacle, points.TraceAll());
    if (!obstacle.empty()) {
      progress.Note("No traces: " + obstacle + ".");
      folder.provenance["trace_skipped"] = obstacle;
      RETURN_IF_ERROR(folder.writer.Describe(folder.provenance, work.studies));
    }
  }
  if (!options.benchmark_display.format.empty()) {
    progress.Clear();
    setting.out << BenchmarkReport(points.AllCases(), options.benchmark_display,
                                   options);
  }
  return absl::OkStatus();
}

absl::StatusOr<int> Perform(const std::vector<std::string>& arguments,
                            const RunnerSetting& setting) {
  ASSIGN_OR_RETURN(const Options options, ParseOptions(arguments));
  if (options.help) {
    setting.out << Usage();
    return 0;
  }
  if (setting.experiments.empty()) {
    return absl::NotFoundError(
        "no experiment is installed beside this program");
  }
  std::vector<ExperimentProcess> experiments;
  experiments.reserve(setting.experiments.size());
  for (const auto& program : setting.experiments) {
    experiments.emplace_back(program, arguments, setting.max_silence_ms);
  }
  if (options.doctor) {
    PrintNotices(options, {}, setting.log);
    return Doctor(experiments[0], options, setting.out);
  }
  ASSIGN_OR_RETURN(const WorkList work, ListWork(experiments, options));
  PrintNotices(options, work, setting.log);
  if (options.list || options.explain) {
    RETURN_IF_ERROR(PrintWork(work, options.explain, setting.out));
    return 0;
  }

  ASSIGN_OR_RETURN(const std::string uuid,
                   experiments[0].Ask(IdentifyGpuTask()));
  std::optional<FileLock> card;
  if (!uuid.empty()) {
    ASSIGN_OR_RETURN(FileLock lock, LockCard(uuid, setting.log));
    card.emplace(std::move(lock));
  }
  // Every mistake is found before anything is measured.
  std::set<std::string> with_peers;
  for (const WorkItem& item : work.items) {
    if (!item.peers.empty() &&
        with_peers.insert(item.experiment->name()).second) {
      RETURN_IF_ERROR(FindPeerScript(item.experiment->name()).status());
    }
  }
  ASSIGN_OR_RETURN(const GpuFacts gpu, DescribeGpu(experiments[0], options));
  std::vector<std::filesystem::path> programs = setting.experiments;
  // Peers, their modules, and the workloads and papers that ship with studies.
  for (const char* extension : {".py", ".toml"}) {
    std::ranges::copy(FindDataFiles(extension), std::back_inserter(programs));
  }
  std::erase_if(programs, IsPresentationFile);  // Rewording makes no new build.
  Json provenance = DescribeHost(arguments, options);
  provenance.update(DescribeWork(work, programs, options));
  provenance.update(ToJson(gpu));
  ASSIGN_OR_RETURN(RunFolder folder, OpenRunFolder(options, work, provenance));
  if (absl::Status status = MeasureInto(folder, work, gpu, options, setting);
      !status.ok()) {
    if (absl::IsInvalidArgument(status) && !options.job_file.empty()) {
      // A mended job is another job, so there is nothing to resume.
      if (CaseFiles(folder.writer.folder()).empty()) {
        std::filesystem::remove(folder.writer.folder() / kRunFile);
      }
      return status;
    }
    return absl::Status(
        status.code(),
        absl::StrCat(status.message(), "; once that is mended, --resume --out=",
                     folder.writer.folder().string(), " finishes the run"));
  }
  return Summarize(
      folder.writer.folder(), options, setting,
      options.benchmark_display.format.empty() ? setting.out : setting.log);
}

}  // namespace

int RunExperiments(const std::vector<std::string>& arguments,
                   const RunnerSetting& setting) {
  const OrphanReaper reaper;
  absl::StatusOr<int> status = Perform(arguments, setting);
  if (status.ok() && !setting.out.flush()) {
    status = absl::DataLossError("can't write to standard output");
  }
  if (status.ok()) return *status;
  setting.log << "streamlab: " << OneLine(status.status().message()) << "\n";
  return 2;
}

int RunnerMain(int argc, char** argv, const Summaries& summaries) {
  ReportResourceLimits();
  ShareDataFilesWithChildren();
  return RunExperiments({argv + 1, argv + argc},
                        {.experiments = FindDataFiles(".studies"),
                         .recorded_runs = RecordedRuns(),
                         .log_is_terminal = isatty(STDERR_FILENO) != 0,
                         .summaries = summaries});
}

}  // namespace streamlab
