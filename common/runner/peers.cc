#include "common/runner/peers.h"

#include <algorithm>
#include <cstdint>
#include <deque>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "common/base/clock.h"
#include "common/base/files.h"
#include "common/base/format.h"
#include "common/base/host_memory.h"
#include "common/base/python.h"
#include "common/base/status_macros.h"
#include "common/results/older_forms.h"
#include "common/results/serialize.h"
#include "common/runner/process/suspension.h"
#include "common/workers/child_process.h"

namespace streamlab {
namespace {

namespace fs = std::filesystem;

constexpr char kAdvice[] =
    "; set STREAMLAB_PYTHON to a Python that has PyTorch";

struct PeerCase {
  Case result;
  std::string_view job;
};

// An experiment's script, and the cases of one study that it has still to
// answer.
class PeerScript {
 public:
  PeerScript(fs::path script, std::deque<PeerCase> cases,
             const PeerSetting& setting, const RunWriter& writer)
      : script_(std::move(script)),
        left_(std::move(cases)),
        setting_(setting),
        writer_(writer) {}

  // A script that ends early fails the case that it was at, and is started
  // again with the rest.
  absl::Status RunAll() {
    RETURN_IF_ERROR(TakeAnswers());  // Of an interrupted run.
    // With no GPU, a user's job still gets its plan.
    absl::Status obstacle =
        setting_.no_gpu.empty() || !setting_.options.job_file.empty()
            ? absl::OkStatus()
            : absl::NotFoundError(setting_.no_gpu);
    while (!left_.empty() && obstacle.ok()) {
      setting_.progress.Step(
          "PyTorch peers",
          absl::StrCat("[peer] ", left_.front().result.id.experiment, "/",
                       left_.front().result.id.study,
                       ", cases left: ", left_.size()));
      RETURN_IF_ERROR(WriteJobs());
      const absl::StatusOr<std::string> ending = RunOnce();
      obstacle = ending.status();
      RETURN_IF_ERROR(TakeAnswers());
      if (!ending.ok() || ending->empty() || left_.empty()) continue;
      if (std::string_view cause = *ending;
          !setting_.options.job_file.empty() &&
          absl::ConsumePrefix(&cause, "exited with status 2: ")) {
        return absl::InvalidArgumentError(absl::StrCat("--job: ", cause));
      }
      AwaitOwnInterruption();
      const absl::Status recent = CheckRecentEnough(FindPythonVersions());
      RETURN_IF_ERROR(EndNext(
          recent.ok() ? absl::AbortedError("the peer " + *ending) : recent));
    }
    while (!left_.empty()) {
      RETURN_IF_ERROR(EndNext(absl::UnimplementedError(obstacle.message())));
    }
    return absl::OkStatus();
  }

 private:
  absl::Status EndNext(const absl::Status& error) {
    Case result = std::move(left_.front().result);
    left_.pop_front();
    result.End(error);
    return writer_.Append({result}, kPeerExtension);
  }

  absl::Status WriteJobs() const {
    std::string lines;
    for (const PeerCase& wanted : left_) {
      absl::StrAppend(&lines, wanted.job.empty() ? "null" : wanted.job, "\n");
    }
    return WriteFile(jobs_, lines);
  }

  std::vector<std::string> Arguments() const {
    const Options& options = setting_.options;
    std::vector<std::string> arguments = {
        script_,
        "--out",
        answers_,
        "--device",
        absl::StrCat(options.device),
        "--seed",
        absl::StrCat(options.seed),
        "--samples",
        options.preset == Preset::kSmoke ? "3" : "30"};
    for (const PeerCase& wanted : left_) {
      arguments.push_back(Dump(ToJson(wanted.result)));
    }
    return arguments;
  }

  Environment Variables() const {
    return {
        {"PYTHONPATH", PythonModulePath()},
        {"PYTHONDONTWRITEBYTECODE", "1"},
        {"STREAMLAB_PEER_JOBS", jobs_},
        {"STREAMLAB_JOB", setting_.options.Job()},
        {"STREAMLAB_FREE_HOST_BYTES", absl::StrCat(FreeHostBytes())},
        {"STREAMLAB_EXCLUSIVE_PROCESS", setting_.exclusive_process ? "1" : ""}};
  }

  // Returns how the script ended, or "" if it was suspended. NotFound means
  // that it couldn't begin.
  absl::StatusOr<std::string> RunOnce() const {
    const SuspensionWatch watch;
    const auto started =
        ChildProcess::Start(PythonProgram(), Arguments(), Variables());
    if (!started.ok()) {
      return absl::NotFoundError(
          absl::StrCat(started.status().message(), kAdvice));
    }
    ChildProcess& child = **started;
    uintmax_t answered = 0;  // Bytes that were written before any suspension.
    const double start_ms = NowMs();
    double deadline_ms = start_ms + setting_.timeout_ms;
    for (bool ended = false; !ended;) {
      absl::SleepFor(absl::Milliseconds(20));
      ended = child.HasEnded();
      std::error_code absent;
      const uintmax_t size = fs::file_size(answers_, absent);
      const double now_ms = NowMs();
      if (watch.WasSuspended()) {
        child.Stop(/*grace_ms=*/0);
        fs::resize_file(answers_, answered, absent);
        return "";
      }
      if (!absent && std::exchange(answered, size) != size) {
        const auto done = static_cast<double>(
            std::ranges::count(ReadFile(answers_).value_or(""), '\n'));
        setting_.progress.Estimate((now_ms - start_ms) / std::max(done, 1.0) *
                                   (static_cast<double>(left_.size()) - done));
        deadline_ms = now_ms + setting_.timeout_ms;
      } else if (!ended && now_ms >= deadline_ms) {
        child.Stop(/*grace_ms=*/0);
        return "gave no answer within " + FormatMs(setting_.timeout_ms);
      }
    }
    std::string ending = child.Stop();
    if (absl::StrContains(ending, "No module named 'torch'")) {
      return absl::NotFoundError(
          absl::StrCat("PyTorch isn't installed", kAdvice));
    }
    return ending;
  }

  // Moves the cases that the script has answered, in their order, to the run.
  absl::Status TakeAnswers() {
    const std::string text = ReadText(answers_).value_or("");
    std::vector<Case> done;
    for (const std::string_view line : absl::StrSplit(text, '\n')) {
      const absl::StatusOr<Case> answer =
          CaseFromJson(ParseJson(line).value_or(Json()));
      if (left_.empty() || !answer.ok() ||
          answer->id != left_.front().result.id) {
        break;
      }
      done.push_back(*answer);
      left_.pop_front();
    }
    RETURN_IF_ERROR(writer_.Append(done, kPeerExtension));
    std::error_code ignored;
    for (const fs::path& file : {answers_, jobs_}) fs::remove(file, ignored);
    return absl::OkStatus();
  }

  const fs::path script_;
  std::deque<PeerCase> left_;
  const PeerSetting& setting_;
  const RunWriter& writer_;
  const fs::path answers_ = writer_.folder() / "peer.part";
  const fs::path jobs_ = writer_.folder() / "peer.jobs";
};

absl::StatusOr<std::filesystem::path> ScriptOf(
    const std::string& experiment,
    const std::vector<std::filesystem::path>& scripts) {
  for (const std::filesystem::path& script : scripts) {
    for (const char* folder : {"/torch/", "/"}) {
      if (script.native().ends_with(
              absl::StrCat("/", experiment, folder, "torch_peer.py"))) {
        return script;
      }
    }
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
  // Each study has a process of its own, since PyTorch keeps memory and
  // workspaces that would count against the next.
  std::map<std::pair<std::string, std::string>, std::deque<PeerCase>> wanted;
  for (const WorkItem& item : work.items) {
    for (const std::string& peer : item.peers) {
      if (setting.done.contains(item.Id(peer))) continue;
      wanted[{item.experiment->name(), item.study}].push_back(
          {{.id = item.Id(peer), .baseline = item.baseline()}, item.peer_job});
    }
  }
  for (const auto& [study, cases] : wanted) {
    ASSIGN_OR_RETURN(const auto script, ScriptOf(study.first, setting.scripts));
    RETURN_IF_ERROR(PeerScript(script, cases, setting, writer).RunAll());
  }
  return absl::OkStatus();
}

}  // namespace streamlab
