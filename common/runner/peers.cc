#include "common/runner/peers.h"

#include <algorithm>
#include <cstdlib>
#include <deque>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "common/base/data_files.h"
#include "common/base/files.h"
#include "common/base/status_macros.h"
#include "common/results/serialize.h"
#include "common/workers/child_process.h"

namespace streamlab {
namespace {

constexpr char kExtension[] = ".torch.jsonl";
constexpr char kAdvice[] =
    "; set STREAMLAB_PYTHON to a Python that has PyTorch";

// Runs the script on `cases`, and returns how it ended. NotFound means that it
// couldn't begin.
absl::StatusOr<std::string> Execute(const std::filesystem::path& script,
                                    const std::deque<Case>& cases,
                                    const std::filesystem::path& answers,
                                    const PeerSetting& setting) {
  std::vector<std::string> arguments = {
      script,
      "--out",
      answers,
      "--device",
      absl::StrCat(setting.options.device),
      "--seed",
      absl::StrCat(setting.options.seed),
      "--samples",
      setting.options.preset == Preset::kSmoke ? "3" : "30"};
  for (const Case& wanted : cases) arguments.push_back(Dump(ToJson(wanted)));
  const char* python = std::getenv("STREAMLAB_PYTHON");
  std::string modules;
  for (const auto& file : FindDataFiles("/streamlab_peer.py")) {
    modules = file.parent_path().string() + ":";
  }
  const char* theirs = std::getenv("PYTHONPATH");
  modules += theirs != nullptr ? theirs : script.parent_path().string();
  const auto child = ChildProcess::Start(
      python != nullptr ? python : "python3", arguments,
      {{"PYTHONPATH", modules}, {"PYTHONDONTWRITEBYTECODE", "1"}});
  if (!child.ok()) {
    return absl::NotFoundError(absl::StrCat(child.status().message(), kAdvice));
  }
  std::string ending = (*child)->Stop(setting.timeout_ms);
  if (absl::StrContains(ending, "No module named 'torch'")) {
    return absl::NotFoundError(
        absl::StrCat("PyTorch isn't installed", kAdvice));
  }
  return ending;
}

// Moves the cases that the file answers, in their order, from `left` to the
// run.
absl::Status TakeAnswers(const std::filesystem::path& answers,
                         std::deque<Case>& left, const RunWriter& writer) {
  const std::string text = ReadText(answers).value_or("");
  std::vector<Case> done;
  for (const std::string_view line : absl::StrSplit(text, '\n')) {
    const absl::StatusOr<Case> answer =
        CaseFromJson(ParseJson(line).value_or(Json()));
    if (left.empty() || !answer.ok() || answer->id != left.front().id) break;
    done.push_back(*answer);
    left.pop_front();
  }
  RETURN_IF_ERROR(writer.Append(done, kExtension));
  std::error_code ignored;
  std::filesystem::remove(answers, ignored);
  return absl::OkStatus();
}

// A script that ends early fails the case that it was at, and is started again
// with the rest.
absl::Status RunScript(const std::filesystem::path& script,
                       std::deque<Case> left, const PeerSetting& setting,
                       const RunWriter& writer) {
  const std::filesystem::path answers = writer.folder() / "peer.part";
  absl::Status obstacle = setting.no_gpu.empty()
                              ? absl::OkStatus()
                              : absl::NotFoundError(setting.no_gpu);
  RETURN_IF_ERROR(
      TakeAnswers(answers, left, writer));  // Of an interrupted run.
  while (!left.empty() && obstacle.ok()) {
    setting.log << "[peer] " << left.front().id.experiment
                << ", cases left: " << left.size() << "\n";
    const absl::StatusOr<std::string> ending =
        Execute(script, left, answers, setting);
    obstacle = ending.status();
    RETURN_IF_ERROR(TakeAnswers(answers, left, writer));
    if (!ending.ok() || left.empty()) continue;
    AwaitOwnInterruption();
    left.front().status = CaseStatus::kFailed;
    left.front().reason = "the peer " + *ending;
    RETURN_IF_ERROR(writer.Append({left.front()}, kExtension));
    left.pop_front();
  }
  for (Case& result : left) {
    result.status = CaseStatus::kSkipped;
    result.reason = obstacle.message();
  }
  return writer.Append(std::vector(left.begin(), left.end()), kExtension);
}

absl::StatusOr<std::filesystem::path> ScriptOf(
    const std::string& experiment,
    const std::vector<std::filesystem::path>& scripts) {
  for (const std::filesystem::path& script : scripts) {
    if (script.parent_path().filename() == experiment) return script;
  }
  return absl::NotFoundError(experiment +
                             " has peers, but no torch_peer.py among its data");
}

}  // namespace

absl::Status CheckPeerScripts(
    const WorkList& work, const std::vector<std::filesystem::path>& scripts) {
  for (const WorkItem& item : work.items) {
    if (item.peers.empty()) continue;
    RETURN_IF_ERROR(ScriptOf(item.experiment->name(), scripts).status());
  }
  return absl::OkStatus();
}

absl::Status RunPeers(const WorkList& work, const PeerSetting& setting,
                      const RunWriter& writer) {
  std::map<std::string, std::deque<Case>> wanted;
  for (const WorkItem& item : work.items) {
    for (const std::string& peer : item.peers) {
      if (setting.done.contains(item.Id(peer))) continue;
      wanted[item.experiment->name()].push_back(
          {.id = item.Id(peer), .baseline = item.variants[0]});
    }
  }
  for (const auto& [experiment, cases] : wanted) {
    ASSIGN_OR_RETURN(const auto script, ScriptOf(experiment, setting.scripts));
    RETURN_IF_ERROR(RunScript(script, cases, setting, writer));
  }
  return absl::OkStatus();
}

}  // namespace streamlab
