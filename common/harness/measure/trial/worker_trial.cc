#include "common/harness/measure/trial/worker_trial.h"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/log/check.h"
#include "common/base/clock.h"
#include "common/base/status_macros.h"
#include "common/cuda/device.h"
#include "common/results/serialize.h"
#include "common/results/statistics.h"
#include "common/trace/processes.h"
#include "common/workers/worker.h"
#include "common/workers/worker_pool.h"

namespace streamlab {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Timing, start_ms, issue_ms, issued_ms,
                                   total_ms, cpu_ms, host_waits_ms, pauses_ms,
                                   metrics, labels, curve, host_ms, card_ms,
                                   latencies_ms, late_requests)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Card, sm_count, sm_threads, l2_bytes,
                                   is_present)

namespace {

// All that a worker is told as it starts.
struct WorkerConfig {
  std::string study;
  Json params;
  std::string variant;
  bool exact = false;
  uint64_t seed = 0;
  Card card;
  bool own_process = false;
  int device = 0;
  bool trace = false;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(WorkerConfig, study, params, variant, exact,
                                   seed, card, own_process, device, trace)

enum class Request { kRun, kRunAlone, kOutputs, kHostBytes, kTrace };

// MessagePack carries NaN, which JSON text doesn't.
std::string Pack(const Json& json) {
  std::string bytes;
  Json::to_msgpack(json, bytes);
  return bytes;
}

absl::StatusOr<std::string> Answer(Trial& trial, Request request, int part) {
  if (request == Request::kRunAlone) {
    ASSIGN_OR_RETURN(const double card_ms, trial.RunAlone(part));
    return Pack(card_ms);
  }
  if (request == Request::kRun) {
    ASSIGN_OR_RETURN(const Sample sample, trial.Run());
    return Pack(sample[0]);
  }
  if (request == Request::kHostBytes) return Pack(OwnHostBytes());
  if (request == Request::kTrace) return Pack(PackTrace(TakeRecordedTrace()));
  Json outputs = Json::array();
  RETURN_IF_ERROR(
      trial.RunAndVisit([&](const Buffer& output, const float* values) {
        const auto* bytes = reinterpret_cast<const uint8_t*>(values);
        outputs.push_back(Json::binary(
            std::vector<uint8_t>(bytes, bytes + output.cpu_bytes())));
        return absl::OkStatus();
      }));
  return Pack(outputs);
}

absl::StatusOr<WorkerBody> SetUpWorker(std::string_view packed, int index) {
  const WorkerConfig config = Json::from_msgpack(packed);
  ASSIGN_OR_RETURN(const Params params, ParamsFromJson(config.params));
  if (config.own_process) UseCard(config.card);
  const PointDefinition point = PointDefinition::Of(
      FindStudy(config.study), params, {.exact = config.exact});
  const VariantDefinition& variant = point.variant(config.variant);
  if (!variant.parts.empty()) {
    for (const auto& [name, value] : variant.parts[index].environment) {
      setenv(name.c_str(), value.c_str(), /*replace=*/1);
    }
  }
  if (config.trace) RETURN_IF_ERROR(StartTracing());
  if (variant.on_gpu()) {
    RETURN_IF_ERROR(OpenDevice(config.device));
  }
  // A client that can't reach its daemon silently runs without it.
  if (variant.RunsOn(WorkerKind::kMpsClients) &&
      CurrentMachine().under_mps != true) {
    return absl::UnimplementedError("it didn't attach to the MPS daemon");
  }
  struct State {
    Memory memory;
    std::unique_ptr<Trial> trial;
  };
  const auto state =
      std::make_shared<State>(Memory(variant.processor, config.seed));
  ASSIGN_OR_RETURN(state->trial,
                   MakeLocalTrial(point, variant, index, state->memory));
  return [state](std::string_view request) {
    const Json words = Json::from_msgpack(request);
    return Answer(*state->trial, words[0], words[1]);
  };
}

const char* const kWorkerName = RegisterWorker("trial", SetUpWorker);

class WorkerTrial : public Trial {
 public:
  WorkerTrial(std::unique_ptr<WorkerPool> pool, WorkerKind kind,
              std::vector<std::vector<Buffer>> outputs)
      : pool_(std::move(pool)), kind_(kind), outputs_(std::move(outputs)) {}

  absl::StatusOr<Sample> Run() override {
    ASSIGN_OR_RETURN(const Json answers, Ask(Request::kRun));
    return answers.get<Sample>();
  }

  absl::StatusOr<double> RunAlone(int part) override {
    ASSIGN_OR_RETURN(const Json answers, Ask(Request::kRunAlone, part));
    return answers[part].get<double>();
  }

  absl::Status RunAndVisit(OutputVisitor visit) override {
    ASSIGN_OR_RETURN(const Json answers, Ask(Request::kOutputs));
    for (size_t worker = 0; worker < outputs_.size(); ++worker) {
      for (size_t i = 0; i < outputs_[worker].size(); ++i) {
        const std::vector<uint8_t>& bytes = answers[worker].at(i).get_binary();
        CHECK_EQ(std::ssize(bytes), outputs_[worker][i].cpu_bytes());
        RETURN_IF_ERROR(visit(outputs_[worker][i],
                              reinterpret_cast<const float*>(bytes.data())));
      }
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Trace> TakeTrace() override {
    if (kind_ == WorkerKind::kThreads) return TakeRecordedTrace();
    ASSIGN_OR_RETURN(const Json answers, Ask(Request::kTrace));
    Trace trace;
    for (const Json& answer : answers) AddPackedTrace(answer, trace);
    return trace;
  }

  // What each worker takes, its context included.
  absl::Status RecordWorkerMemory(int64_t device_bytes,
                                  int64_t our_host_growth) {
    const auto count = static_cast<double>(outputs_.size());
    metrics["worker_device_bytes"] = static_cast<double>(device_bytes) / count;
    metrics["worker_host_bytes"] =
        static_cast<double>(std::max<int64_t>(0, our_host_growth)) / count;
    if (kind_ == WorkerKind::kThreads) return absl::OkStatus();
    ASSIGN_OR_RETURN(const Json answers, Ask(Request::kHostBytes));
    metrics["worker_host_bytes"] = Median(answers.get<std::vector<double>>());
    return absl::OkStatus();
  }

 private:
  absl::StatusOr<Json> Ask(Request request, int part = 0) {
    ASSIGN_OR_RETURN(const std::vector<std::string> packed,
                     pool_->Ask(Pack(Json::array({request, part}))));
    Json answers = Json::array();
    for (const std::string& answer : packed) {
      answers.push_back(Json::from_msgpack(answer));
    }
    return answers;
  }

  std::unique_ptr<WorkerPool> pool_;
  WorkerKind kind_;
  std::vector<std::vector<Buffer>> outputs_;  // By worker.
};

}  // namespace

absl::StatusOr<std::unique_ptr<Trial>> MakeTrial(
    const Study& study, const PointDefinition& point,
    const VariantDefinition& variant, const Options& options,
    const GpuFacts& gpu, Memory& memory) {
  if (!variant.workers) {
    return MakeLocalTrial(point, variant, 0, memory);
  }

  // Each worker would see only its own need, so the sum is checked here.
  std::vector<Buffer> buffers;
  std::vector<std::vector<Buffer>> outputs;
  for (int worker = 0; worker < variant.workers->count; ++worker) {
    const Schedule schedule = BuffersOf(point, variant, worker);
    buffers.insert(buffers.end(), schedule.buffers().begin(),
                   schedule.buffers().end());
    outputs.push_back(OutputsOf(schedule));
  }
  const bool on_gpu = variant.on_gpu();
  const bool own_process = variant.workers->kind != WorkerKind::kThreads;
  const bool own_contexts = own_process && on_gpu;
  const bool mps = variant.RunsOn(WorkerKind::kMpsClients);
  const int contexts = own_contexts ? variant.workers->count : 0;
  RETURN_IF_ERROR(memory.CheckRoom(buffers, contexts * gpu.context_device_bytes,
                                   contexts * gpu.context_host_bytes));

  const WorkerConfig config = {
      .study = study.name,
      .params = ToJson(point.params),
      .variant = variant.name,
      .exact = point.pass.exact,
      .seed = options.seed,
      .card = point.card,
      .own_process = own_process,
      .device = mps ? 0 : options.device,  // A client sees only its card.
      .trace = own_contexts && (variant.workers->traced || IsTracing())};
  const auto free_on_card = [&] { return on_gpu ? FreeDeviceBytes() : 0; };
  const int64_t free_before = free_on_card();
  const int64_t host_before = OwnHostBytes();
  const double start_ms = NowMs();
  ASSIGN_OR_RETURN(
      std::unique_ptr<WorkerPool> pool,
      WorkerPool::Start(
          {.name = kWorkerName,
           .config = Pack(config),
           .kind = variant.workers->kind,
           .count = variant.workers->count,
           .timeout_ms = variant.workers->timeout_ms,
           .mps_card = mps ? DeviceUuid(options.device).value() : ""}));
  auto trial = std::make_unique<WorkerTrial>(
      std::move(pool), variant.workers->kind, std::move(outputs));
  trial->startup_ms = NowMs() - start_ms;
  RETURN_IF_ERROR(trial->RecordWorkerMemory(free_before - free_on_card(),
                                            OwnHostBytes() - host_before));
  return trial;
}

}  // namespace streamlab
