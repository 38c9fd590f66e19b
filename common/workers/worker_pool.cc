#include "common/workers/worker_pool.h"

#include <sys/socket.h>

#include <memory>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/base/clock.h"
#include "common/base/data_files.h"
#include "common/base/format.h"
#include "common/base/status_macros.h"
#include "common/workers/worker.h"

namespace streamlab {
namespace {

// The common start lies this far ahead, so that all have heard of it by then.
constexpr double kLeadMs = 0.5;
constexpr double kLeadPerWorkerMs = 0.1;

absl::StatusOr<std::unique_ptr<ChildProcess>> StartProcess(
    const WorkerOptions& options, int index, const MpsDaemon* daemon) {
  const bool is_client = daemon != nullptr;
  std::vector<std::string> arguments = {
      is_client ? kMpsClientFlag : kWorkerFlag,
      options.command.empty() ? options.name : "", absl::StrCat(index)};
  arguments.insert(arguments.end(), options.command.begin(),
                   options.command.end());
  Environment environment = is_client ? daemon->environment() : Environment();
  environment.insert(options.environment.begin(), options.environment.end());
  return ChildProcess::Start(
      ThisProgram(), arguments, environment,
      is_client ? Lifetime::kNeverKilled : Lifetime::kDiesWithParent);
}

// Waits for a worker's answer. Each heartbeat that comes first sets a new
// deadline. One that has been lying in the channel is followed by the next.
absl::StatusOr<std::string> ReceiveAnswer(Channel& channel,
                                          double& deadline_ms) {
  while (true) {
    absl::StatusOr<std::string> answer = channel.Receive(deadline_ms);
    double next_ms = 0;
    if (!absl::IsUnavailable(answer.status()) ||
        !absl::SimpleAtod(answer.status().message(), &next_ms)) {
      return answer;
    }
    deadline_ms = next_ms;
  }
}

}  // namespace

absl::StatusOr<std::unique_ptr<WorkerPool>> WorkerPool::Start(
    const WorkerOptions& options) {
  ASSIGN_OR_RETURN(std::unique_ptr<WorkerPool> pool, Launch(options));
  RETURN_IF_ERROR(pool->AwaitSetUp());
  return pool;
}

absl::StatusOr<std::unique_ptr<WorkerPool>> WorkerPool::Launch(
    const WorkerOptions& options) {
  std::unique_ptr<WorkerPool> pool(new WorkerPool(options.timeout_ms));
  if (options.kind == WorkerKind::kMpsClients) {
    ASSIGN_OR_RETURN(pool->daemon_,
                     MpsDaemon::Start(options.mps_card, options.timeout_ms));
  }
  for (int index = 0; index < options.count; ++index) {
    Member member;
    if (options.kind != WorkerKind::kThreads) {
      ASSIGN_OR_RETURN(member.process,
                       StartProcess(options, index, pool->daemon_.get()));
    } else {
      auto [ours, theirs] = Channel::MakePair();
      member.to_thread = std::make_unique<Channel>(std::move(ours));
      member.thread =
          std::thread([name = options.name, index](
                          Channel parent) { ServeWorker(name, index, parent); },
                      std::move(theirs));
    }
    member.channel().Send(options.config);
    pool->members_.push_back(std::move(member));
  }
  return pool;
}

WorkerPool::~WorkerPool() {
  Stop(NowMs() + timeout_ms_, timeout_ms_).IgnoreError();
}

absl::StatusOr<std::vector<std::string>> WorkerPool::Ask(
    std::string_view request) {
  if (members_.empty()) {
    return absl::FailedPreconditionError("the workers have stopped");
  }
  const std::string start_ms = absl::StrFormat(
      "%.4f", NowMs() + kLeadMs +
                  kLeadPerWorkerMs * static_cast<double>(members_.size()));
  for (Member& member : members_) {
    member.channel().Send(start_ms);
    member.channel().Send(std::string(request));
  }
  return Gather();
}

absl::StatusOr<std::vector<std::string>> WorkerPool::Gather() {
  const double start_ms = NowMs();
  const double deadline_ms = start_ms + timeout_ms_;
  std::vector<std::string> answers;
  for (Member& member : members_) {
    double own_deadline_ms = deadline_ms;
    absl::StatusOr<std::string> answer =
        ReceiveAnswer(member.channel(), own_deadline_ms);
    if (answer.ok()) {
      answers.push_back(*std::move(answer));
      continue;
    }
    std::string what = absl::StrCat("reported: ", answer.status().message());
    if (absl::IsDeadlineExceeded(answer.status())) {
      what = "gave no answer within " + FormatMs(own_deadline_ms - start_ms);
    } else if (absl::IsAborted(answer.status()) && member.process) {
      what = member.process->Stop();
    }
    if (const absl::Status stopped = Stop(deadline_ms, /*grace_ms=*/0);
        !stopped.ok()) {
      absl::StrAppend(&what, "; ", stopped.message());
    }
    return absl::Status(answer.status().code(),
                        absl::StrCat("worker ", answers.size(), " ", what));
  }
  return answers;
}

absl::Status WorkerPool::Stop(double deadline_ms, double grace_ms) {
  // All hear of it first, so that they wind down together.
  for (Member& member : members_) shutdown(member.channel().socket(), SHUT_WR);
  absl::Status drained;
  if (daemon_) {
    // One that is sending a long answer would wait for ever to be read.
    for (Member& member : members_) member.channel().Close();
    drained = std::exchange(daemon_, nullptr)->Stop();
    grace_ms = drained.ok() ? timeout_ms_ : 0;
  }
  for (Member& member : members_) {
    if (member.process) {
      member.process->Stop(grace_ms);
      continue;
    }
    // A thread closes its end as it returns. Unread answers come first.
    absl::Status status;
    do {
      status = member.channel().Receive(deadline_ms).status();
    } while (!absl::IsAborted(status) && !absl::IsDeadlineExceeded(status));
    if (absl::IsAborted(status)) {
      member.thread.join();
    } else {
      member.thread.detach();
    }
  }
  members_.clear();
  return drained;
}

}  // namespace streamlab
