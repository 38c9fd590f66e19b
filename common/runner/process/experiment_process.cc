#include "common/runner/process/experiment_process.h"

#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "common/base/clock.h"
#include "common/base/format.h"
#include "common/base/status_macros.h"
#include "common/runner/process/suspension.h"

namespace streamlab {

void AwaitOwnInterruption() { absl::SleepFor(absl::Milliseconds(250)); }

ExperimentProcess::ExperimentProcess(
    std::filesystem::path program,
    const std::vector<std::string>& user_arguments, double max_silence_ms)
    : program_(std::move(program)),
      arguments_{"--serve_runner"},
      max_silence_ms_(max_silence_ms) {
  arguments_.insert(arguments_.end(), user_arguments.begin(),
                    user_arguments.end());
}

absl::StatusOr<Reply> ExperimentProcess::Exchange(
    const Task& task, const Environment& environment,
    const Listener& listener) {
  if (std::exchange(environment_, environment) != environment) Stop();
  while (true) {
    const SuspensionWatch watch;
    absl::StatusOr<Reply> answer = ExchangeOnce(task, listener);
    if (!watch.WasSuspended()) return answer;
  }
}

absl::StatusOr<Reply> ExperimentProcess::ExchangeOnce(
    const Task& task, const Listener& listener) {
  running_.clear();
  if (child_ == nullptr) {
    ASSIGN_OR_RETURN(child_,
                     ChildProcess::Start(program_, arguments_, environment_));
  }
  child_->channel().Send(EncodeTask(task));
  while (true) {
    const double deadline_ms = NowMs() + max_silence_ms_;
    const absl::StatusOr<std::string> text =
        child_->channel().Receive(deadline_ms);
    if (text.ok()) {
      Reply reply = DecodeReply(*text);
      if (!std::holds_alternative<Running>(reply)) return reply;
      running_ = std::get<Running>(reply).variant;
      if (listener) listener(std::get<Running>(reply));
      continue;
    }
    absl::Status error = text.status();
    if (NowMs() >= deadline_ms) {
      child_->Stop(/*grace_ms=*/0);
      error = absl::DeadlineExceededError("hung: no sign of life for " +
                                          FormatMs(max_silence_ms_));
    } else if (absl::IsAborted(error) && error.message() == Channel::kClosed) {
      error = absl::AbortedError("the experiment's process " + child_->Stop());
    }
    Stop();
    return error;
  }
}

}  // namespace streamlab
