#include "common/harness/measure/trial/script_process.h"

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/base/clock.h"
#include "common/base/data_files.h"
#include "common/base/python.h"
#include "common/base/status_macros.h"

namespace streamlab {
namespace {

// The runner ends a silent experiment sooner than this, with all its scripts.
constexpr double kScriptTimeoutMs = 3600e3;

// Leaves out the pool's own words, where the script has given the cause.
absl::Status InUsersTerms(const absl::Status& error) {
  constexpr std::string_view kReported = "reported: ";
  const std::string_view message = error.message();
  if (absl::IsDeadlineExceeded(error)) {
    return absl::DeadlineExceededError(
        absl::StrCat("hung while it held the GIL: ", message));
  }
  const size_t at = message.find(kReported);
  if (at == std::string_view::npos) return error;
  return {error.code(), message.substr(at + kReported.size())};
}

// Why Python ended before it had loaded PyTorch.
absl::Status ExplainStartFailure(const absl::Status& error) {
  if (absl::IsUnimplemented(error)) {
    return absl::UnimplementedError(
        absl::StrCat(InUsersTerms(error).message(), "; ", kPythonCure));
  }
  if (absl::StrContains(error.message(), "No module named 'torch'")) {
    return absl::UnimplementedError(
        absl::StrCat("PyTorch isn't installed; ", kPythonCure));
  }
  RETURN_IF_ERROR(CheckRecentEnough(FindPythonVersions()));
  return error;
}

}  // namespace

absl::Status StatusOfAnswer(const Json& answer) {
  const Json status = answer.value("status", Json());
  if (status == "ok") return absl::OkStatus();
  const Json reason = answer.value("reason", Json());
  return {status == "skipped" ? absl::StatusCode::kUnimplemented
                              : absl::StatusCode::kInternal,
          reason.is_string() ? reason.get<std::string>() : Dump(reason)};
}

ScriptProcess::ScriptProcess(const std::optional<Workers>& workers,
                             const std::string& mps_card,
                             const std::vector<std::string>& imports)
    : launched_ms_(NowMs()) {
  WorkerOptions options = {
      .kind = WorkerKind::kProcesses,
      .timeout_ms = kScriptTimeoutMs,
      .mps_card = mps_card,
      .command = {PythonProgram(), FindDataFiles("/streamlab_script.py").at(0)},
      .environment = {{"PYTHONPATH", PythonModulePath()},
                      {"PYTHONDONTWRITEBYTECODE", "1"},
                      {"PYTHONHASHSEED", "0"},
                      {"STREAMLAB_PEER_IMPORTS", absl::StrJoin(imports, " ")}}};
  // A script makes its own threads.
  if (workers && workers->kind != WorkerKind::kThreads) {
    options.kind = workers->kind;
    options.count = workers->count;
    options.timeout_ms = workers->timeout_ms;
  }
  absl::StatusOr<std::unique_ptr<WorkerPool>> pool =
      WorkerPool::Launch(options);
  error_ = pool.status();
  if (pool.ok()) pool_ = *std::move(pool);
}

absl::Status ScriptProcess::AwaitPython() {
  if (!error_.ok() || std::exchange(python_is_loaded_, true)) return error_;
  const absl::Status loaded = pool_->AwaitSetUp();
  return loaded.ok() ? loaded : Fail(ExplainStartFailure(loaded));
}

absl::Status ScriptProcess::SetUp(const Json& request,
                                  const std::string& variant) {
  taken_ = {variant};
  RETURN_IF_ERROR(AwaitPython());
  ASSIGN_OR_RETURN(Json replies, Ask(request));
  while (is_running() && !replies[0].contains("sampled")) {
    if (replies[0].contains("takes")) replies[0]["takes"].get_to(taken_);
    if (replies[0].contains("is_set_up")) startup_ms_ = NowMs() - launched_ms_;
    ASSIGN_OR_RETURN(replies, Ask(Json::object()));
  }
  if (is_running()) replies[0]["sampled"].get_to(sampled_);
  return absl::OkStatus();
}

absl::StatusOr<Sample> ScriptProcess::Run(const std::string& variant) {
  ASSIGN_OR_RETURN(const Json replies, Ask({{"run", variant}}));
  if (!is_running()) {
    ASSIGN_OR_RETURN(const Json answer, Answer(variant));
    RETURN_IF_ERROR(StatusOfAnswer(answer));
    return Fail(absl::InternalError("the script ended while it was timed"));
  }
  Sample sample;
  for (const Json& reply : replies) {
    for (const Json& timing : reply.at("timings")) {
      const std::vector<double> none;
      sample.push_back({.start_ms = timing.value("start_ms", 0.0),
                        .issued_ms = timing.value("issued_ms", 0.0),
                        .total_ms = timing.at("total_ms"),
                        .cpu_ms = timing.value("cpu_ms", 0.0),
                        .host_waits_ms = timing.value("host_waits_ms", none),
                        .card_ms = timing.value("card_ms", 0.0),
                        .latencies_ms = timing.value("latencies_ms", none)});
    }
  }
  return sample;
}

absl::Status ScriptProcess::Finish(const Json& samples) {
  return is_running() ? Ask({{"samples", samples}}).status() : error_;
}

absl::StatusOr<Json> ScriptProcess::Answer(const std::string& variant) const {
  RETURN_IF_ERROR(error_);
  if (!answers_.contains(variant)) {
    return absl::InternalError(
        "the script ended without answering its case; does it call peer.main?");
  }
  const Json& answer = answers_[variant];
  if (answer.contains("out_of_memory")) {
    return absl::ResourceExhaustedError(answer.value("reason", ""));
  }
  return answer;
}

absl::StatusOr<Json> ScriptProcess::Ask(const Json& request) {
  RETURN_IF_ERROR(error_);
  if (!is_running()) return Json::array();
  const auto texts = pool_->Ask(Dump(request));
  if (!texts.ok()) return Fail(InUsersTerms(texts.status()));
  Json replies = Json::array();
  for (const std::string& text : *texts) {
    replies.push_back(Json::parse(text));
    if (!replies.back().contains("answers")) continue;
    pool_.reset();
    for (const Json& answer : replies.back()["answers"]) {
      // The first worker's answer stands, unless another's case ended badly.
      Json& kept = answers_[answer.at("variant").get<std::string>()];
      if (kept.is_null() || answer.value("status", Json()) != "ok") {
        kept = answer;
      }
    }
  }
  return replies;
}

absl::Status ScriptProcess::Fail(const absl::Status& error) {
  pool_.reset();
  return error_ = error;
}

}  // namespace streamlab
