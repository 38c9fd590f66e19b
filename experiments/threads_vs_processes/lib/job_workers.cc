#include "experiments/threads_vs_processes/lib/job_workers.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "common/base/clock.h"
#include "common/base/data_files.h"
#include "common/base/host_memory.h"
#include "common/base/parallel.h"
#include "common/base/python.h"
#include "common/base/status_macros.h"
#include "common/cuda/device.h"
#include "common/cuda/machine.h"
#include "common/results/statistics.h"
#include "experiments/threads_vs_processes/lib/serving_metrics.h"
#include "nlohmann/json.hpp"

namespace streamlab {
namespace {

// What one instance alone would take in a sample. It spans many time slices.
constexpr double kSampleAloneMs = 40;

// For one call of the job. A worker reports a longer one itself.
absl::StatusOr<double> PatienceSeconds() {
  const char* text = std::getenv("STREAMLAB_JOB_TIMEOUT");
  double seconds = 60;
  if (text == nullptr ||
      (absl::SimpleAtod(text, &seconds) && seconds > 0 && seconds <= 500)) {
    return seconds;
  }
  return absl::InvalidArgumentError(
      absl::StrCat("STREAMLAB_JOB_TIMEOUT is \"", text,
                   "\", and must be up to 500 seconds"));
}

// Without the pool's own words, where a worker has given the cause.
absl::Status InUsersTerms(const absl::Status& status) {
  constexpr std::string_view kReported = "reported: ";
  const std::string_view message = status.message();
  if (absl::IsAborted(status) &&
      absl::StrContains(message, "No module named 'torch'")) {
    return absl::UnimplementedError(
        absl::StrCat("PyTorch isn't installed; ", kPythonCure));
  }
  if (absl::IsDeadlineExceeded(status)) {
    return absl::DeadlineExceededError(absl::StrCat(
        "hung for longer than $STREAMLAB_JOB_TIMEOUT while it held the GIL: ",
        message));
  }
  const size_t at = message.find(kReported);
  if (at == std::string_view::npos) return status;
  return {status.code(), message.substr(at + kReported.size())};
}

absl::StatusOr<std::unique_ptr<WorkerPool>> StartPool(
    const WorkerOptions& options) {
  auto pool = WorkerPool::Start(options);
  if (!pool.ok()) return InUsersTerms(pool.status());
  return pool;
}

absl::StatusOr<nlohmann::json> AskForJson(WorkerPool& pool,
                                          const std::string& request) {
  const auto texts = pool.Ask(request);
  if (!texts.ok()) return InUsersTerms(texts.status());
  nlohmann::json answers;
  for (const std::string& text : *texts) {
    answers.push_back(nlohmann::json::parse(text));
  }
  return answers;
}

absl::StatusOr<Sample> ServeRequests(WorkerPool& pool, int requests) {
  ASSIGN_OR_RETURN(const nlohmann::json answers,
                   AskForJson(pool, absl::StrCat("run ", requests)));
  Sample sample;
  for (const nlohmann::json& process : answers) {
    for (const nlohmann::json& thread : process.at("timings")) {
      Timing timing = {.start_ms = thread.at("start_ms"),
                       .host_waits_ms = thread.at("host_waits_ms")};
      timing.total_ms = timing.host_waits_ms.back();
      sample.push_back(std::move(timing));
    }
    sample.back().cpu_ms = process.at("cpu_ms");
  }
  return sample;
}

}  // namespace

absl::StatusOr<WorkerOptions> SharedJob::OptionsFor(
    const std::string& way, std::optional<WorkerKind> workers,
    const ExternalSetting& setting, int first_variation) const {
  const bool mps = workers == WorkerKind::kMpsClients;
  ASSIGN_OR_RETURN(const double patience_s, PatienceSeconds());
  nlohmann::json config = {{"way", way},        {"instances", instances_},
                           {"batch", batch_},   {"seed", setting.seed},
                           {"device", nullptr}, {"patience_s", patience_s}};
  config["first_variation"] = first_variation;
  // A client sees only its card.
  if (setting.device) config["device"] = mps ? 0 : *setting.device;
  return WorkerOptions{
      .config = config.dump(),
      .kind = mps ? WorkerKind::kMpsClients : WorkerKind::kProcesses,
      .count = mps || workers == WorkerKind::kProcesses ? instances_ : 1,
      // For loading PyTorch. The workers' heartbeats then set the deadlines.
      .timeout_ms = 1e3 * std::clamp(5 * patience_s, 60.0, 540.0),
      .mps_card = mps ? DeviceUuid(*setting.device).value() : "",
      .command = {PythonProgram(), FindDataFiles("/torch_job_worker.py").at(0)},
      .environment = {{"PYTHONPATH", PythonModulePath()},
                      {"PYTHONDONTWRITEBYTECODE", "1"},
                      {"PYTHONHASHSEED", "0"},
                      {"STREAMLAB_JOB", setting.job}}};
}

absl::StatusOr<SharedJob::Alone> SharedJob::RunAlone(
    const ExternalSetting& setting) const {
  // This process has a context too.
  if (setting.device) RETURN_IF_ERROR(CanRunSeveralProcesses(CurrentMachine()));
  // A worker whose job fails on varied inputs names the next variation to try.
  absl::StatusOr<std::unique_ptr<WorkerPool>> started;
  int variation = 0;
  do {
    ASSIGN_OR_RETURN(const WorkerOptions options,
                     OptionsFor("alone", std::nullopt, setting, variation));
    started = StartPool(options);
  } while (absl::IsOutOfRange(started.status()) &&
           absl::SimpleAtoi(started.status().message(), &variation));
  ASSIGN_OR_RETURN(const auto pool, std::move(started));
  ASSIGN_OR_RETURN(const nlohmann::json facts, AskForJson(*pool, "facts"));
  ASSIGN_OR_RETURN(std::vector<std::string> outputs, pool->Ask("outputs"));
  return Alone{std::move(outputs[0]), facts[0].at("request_ms"),
               facts[0].at("host_bytes")};
}

absl::StatusOr<ExternalJob> SharedJob::Start(const std::string& way,
                                             std::optional<WorkerKind> workers,
                                             const ExternalSetting& setting) {
  if (!alone_) alone_ = RunAlone(setting);
  RETURN_IF_ERROR(alone_->status());
  const Alone& alone = **alone_;
  ASSIGN_OR_RETURN(const WorkerOptions options,
                   OptionsFor(way, workers, setting));
  if (const auto needed =
          static_cast<int64_t>(options.count * alone.host_bytes);
      needed > FreeHostBytes()) {
    return OutOfMemory("host", needed, FreeHostBytes());
  }

  const int64_t free_before = setting.device ? FreeDeviceBytes() : 0;
  const double start_ms = NowMs();
  ASSIGN_OR_RETURN(std::unique_ptr<WorkerPool> pool, StartPool(options));
  ExternalJob job = {.startup_ms = NowMs() - start_ms};
  ASSIGN_OR_RETURN(const nlohmann::json checks,
                   AskForJson(*pool, "check " + alone.outputs));
  for (const nlohmann::json& check : checks) {
    job.metrics["worker_host_bytes"] +=
        check.at("host_bytes").get<double>() / instances_;
  }
  if (setting.device) {
    job.metrics["worker_device_bytes"] =
        static_cast<double>(free_before - FreeDeviceBytes()) / instances_;
  }
  const double requests =
      std::clamp(std::ceil(kSampleAloneMs / alone.request_ms), 2.0, 1000.0);
  job.metrics["requests"] = requests;
  job.metrics["usable_cores"] = UsableCores();

  std::map<std::string, std::string> labels = checks[0].at("labels");
  labels["function"] = setting.job.substr(setting.job.rfind(':') + 1);
  if (way == "batched") labels["valid"] = "only for shared weights";
  job.run = [pool = std::move(pool), requests, labels] {
    absl::StatusOr<Sample> sample =
        ServeRequests(*pool, static_cast<int>(requests));
    if (sample.ok()) sample->front().labels = labels;
    return sample;
  };
  return job;
}

void AddJobMetrics(int instances, const std::vector<Sample>& samples,
                   Metrics& metrics) {
  AddServingMetrics("requests", instances,
                    static_cast<int>(metrics.at("requests")), samples, metrics);
  // A slow job has too few latencies, and latency_count says so.
  metrics.try_emplace("p99_ms", metrics.at("slowest_ms"));
  std::vector<double> cores;
  for (const Sample& sample : samples) {
    double cpu_ms = 0;
    for (const Timing& timing : sample) cpu_ms += timing.cpu_ms;
    cores.push_back(cpu_ms / WallMs(sample));
  }
  metrics["busy_cores"] = Median(cores);
}

}  // namespace streamlab
