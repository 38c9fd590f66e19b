#include "common/harness/measure/trial/python_trials.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/base/host_memory.h"
#include "common/base/status_macros.h"
#include "common/cuda/device.h"
#include "common/harness/protocol/peer_script.h"
#include "common/results/serialize.h"

namespace streamlab {
namespace {

// Whether a script returned the samples that it was given, perhaps in other
// units.
bool IsMultipleOf(const std::vector<double>& returned,
                  const std::vector<double>& given) {
  return std::ranges::equal(returned, given, [&](double one, double other) {
    return std::abs(one * given[0] - other * returned[0]) <=
           1e-6 * one * given[0];
  });
}

class PythonTrial : public Trial {
 public:
  PythonTrial(ScriptProcess& script, std::string variant)
      : script_(script), variant_(std::move(variant)) {}

  absl::StatusOr<Sample> Run() override { return script_.Run(variant_); }

  // The script verified its outputs, which stay in its own process.
  absl::Status RunAndVisit(OutputVisitor) override {
    return absl::InternalError("a script's outputs can't be visited");
  }

 private:
  ScriptProcess& script_;
  std::string variant_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Trial>> PythonTrials::SetUp(
    const VariantDefinition& variant, bool card_is_open) {
  ScriptProcess* script = ScriptOf(variant.name);
  Metrics metrics;
  if (script == nullptr) {
    if (variant.on_gpu() && gpu_.exclusive_process &&
        (card_is_open ||
         std::ranges::any_of(scripts_, &ScriptProcess::is_running))) {
      return absl::ResourceExhaustedError(
          "the card is in exclusive-process mode");
    }
    if (!reference_) reference_ = AskForReference();
    RETURN_IF_ERROR(reference_->status());
    ASSIGN_OR_RETURN(const Json request, Request(Waiting(), **reference_));
    const int64_t free_before = card_is_open ? FreeDeviceBytes() : 0;
    script = scripts_.emplace_back(Launch(variant)).get();
    RETURN_IF_ERROR(script->SetUp(request, variant.name));
    if (card_is_open && script->startup_ms() > 0) {
      metrics["process_device_bytes"] =
          static_cast<double>(free_before - FreeDeviceBytes());
    }
  }
  if (Waiting().empty()) spares_.EndPoint();
  if (!script->samples(variant.name)) return nullptr;
  auto trial = std::make_unique<PythonTrial>(*script, variant.name);
  trial->startup_ms = script->startup_ms();
  trial->metrics = std::move(metrics);
  return trial;
}

absl::Status PythonTrials::Finish(Case& result) {
  ScriptProcess& script = *ScriptOf(result.id.variant);
  Json samples = Json::object();
  for (const Case& one : cases_) {
    if (script.samples(one.id.variant)) samples[one.id.variant] = ToJson(one);
  }
  RETURN_IF_ERROR(script.Finish(samples));
  ASSIGN_OR_RETURN(const Json line, script.Answer(result.id.variant));
  absl::StatusOr<Case> answer = CaseFromJson(line);
  if (!answer.ok() || answer->id != result.id) {
    return absl::InternalError(absl::StrCat(
        "the script's answer is not its case: ", answer.status().message()));
  }
  answer->labels.insert(result.labels.begin(), result.labels.end());
  if (answer->status == CaseStatus::kOk) {
    answer->metrics.insert(result.metrics.begin(), result.metrics.end());
    // A script may scale its samples, but then the control is of other units.
    if (answer->samples_ms == result.samples_ms) {
      answer->control_ms = result.control_ms;
    }
    const bool interleaved =
        IsMultipleOf(answer->samples_ms, result.samples_ms);
    answer->labels["interleaved"] = interleaved ? "yes" : "no";
    if (!interleaved) {
      answer->labels["timed_apart"] = "its script took its own samples";
    }
  }
  result = *std::move(answer);
  return absl::OkStatus();
}

ScriptProcess* PythonTrials::ScriptOf(const std::string& variant) const {
  for (const std::unique_ptr<ScriptProcess>& script : scripts_) {
    if (script->takes(variant)) return script.get();
  }
  return nullptr;
}

std::vector<Case> PythonTrials::Waiting() const {
  std::vector<Case> waiting;
  for (const Case& one : cases_) {
    if (one.status == CaseStatus::kOk &&
        point_.variant(one.id.variant).is_python() &&
        ScriptOf(one.id.variant) == nullptr) {
      waiting.push_back(one);
    }
  }
  return waiting;
}

std::unique_ptr<ScriptProcess> PythonTrials::Launch(
    const VariantDefinition& variant) {
  // A user's job has its start-up timed, so its processes start by themselves.
  if (variant.workers || study_.needs_job || gpu_.exclusive_process) {
    return std::make_unique<ScriptProcess>(
        variant.workers, variant.RunsOn(WorkerKind::kMpsClients)
                             ? DeviceUuid(options_.device).value()
                             : "");
  }
  return spares_.Take(std::ranges::count_if(Waiting(), [&](const Case& one) {
    return !point_.variant(one.id.variant).workers;
  }));
}

absl::StatusOr<Json> PythonTrials::Request(const std::vector<Case>& cases,
                                           const Json& reference) const {
  ASSIGN_OR_RETURN(const std::filesystem::path script,
                   FindPeerScript(cases[0].id.experiment));
  const bool mps = cases[0].Label("workers") == "mps";
  Json request = {
      {"script", script},
      {"device", mps ? 0 : options_.device},  // A client sees only its card.
      {"seed", options_.seed},
      {"samples", options_.preset == Preset::kSmoke ? 3 : 30},
      {"job", point_.peer_job},
      {"reference", reference},
      {"environment",
       {{"STREAMLAB_JOB", options_.Job()},
        {"STREAMLAB_FREE_HOST_BYTES", absl::StrCat(FreeHostBytes())},
        {"STREAMLAB_EXCLUSIVE_PROCESS", gpu_.exclusive_process ? "1" : ""}}}};
  for (const Case& one : cases) request["cases"].push_back(ToJson(one));
  return request;
}

absl::StatusOr<Json> PythonTrials::AskForReference() const {
  Json answer;
  if (point_.peer_reference.empty()) return answer;
  Case asked = Waiting()[0];
  asked.id.variant = point_.peer_reference;
  asked.labels.erase("workers");
  do {
    ScriptProcess script;
    ASSIGN_OR_RETURN(const Json request, Request({asked}, answer));
    RETURN_IF_ERROR(script.SetUp(request, asked.id.variant));
    ASSIGN_OR_RETURN(answer, script.Answer(asked.id.variant));
    RETURN_IF_ERROR(StatusOfAnswer(answer));
  } while (answer.contains("again"));
  return answer;
}

}  // namespace streamlab
