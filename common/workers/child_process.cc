#include "common/workers/child_process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/log/check.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "common/base/clock.h"
#include "common/base/exec_arguments.h"

namespace streamlab {
namespace {

constexpr int kChannelInChild = 3;

// The last line of `file` that is not part of a stack trace.
std::string LastErrorLine(int file) {
  constexpr off_t kTailBytes = 16384;
  std::string tail(kTailBytes, '\0');
  const off_t start = std::max<off_t>(0, lseek(file, 0, SEEK_END) - kTailBytes);
  tail.resize(
      std::max<ssize_t>(0, pread(file, tail.data(), kTailBytes, start)));
  std::string_view last;
  for (const std::string_view line :
       absl::StrSplit(tail, '\n', absl::SkipWhitespace())) {
    if (absl::StrContains(line, "stack trace")) break;
    last = line;
  }
  return std::string(last);
}

// This process's "NAME=value" strings, with `changes` made.
std::vector<std::string> VariablesWith(const Environment& changes) {
  std::vector<std::string> variables;
  for (char** variable = environ; *variable != nullptr; ++variable) {
    if (!changes.contains({*variable, std::strcspn(*variable, "=")})) {
      variables.emplace_back(*variable);
    }
  }
  for (const auto& [name, value] : changes) {
    variables.push_back(absl::StrCat(name, "=", value));
  }
  return variables;
}

}  // namespace

absl::StatusOr<std::unique_ptr<ChildProcess>> ChildProcess::Start(
    const std::filesystem::path& program,
    const std::vector<std::string>& arguments, const Environment& environment,
    Lifetime lifetime) {
  auto [ours, theirs] = Channel::MakePair();
  const int errors = memfd_create("stderr", MFD_CLOEXEC);
  PCHECK(errors >= 0);

  std::vector<std::string> words = {program};
  words.insert(words.end(), arguments.begin(), arguments.end());
  std::vector<std::string> variables = VariablesWith(environment);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, errors, STDERR_FILENO);
  posix_spawn_file_actions_adddup2(&actions, theirs.socket(), kChannelInChild);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  if (lifetime == Lifetime::kNeverKilled) {
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
  }
  pid_t id = 0;
  const int error =
      posix_spawnp(&id, program.c_str(), &actions, &attributes,
                   Pointers(words).data(), Pointers(variables).data());
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  if (error != 0) {
    close(errors);
    return absl::InternalError(absl::StrCat("can't start ",
                                            program.filename().string(), ": ",
                                            std::strerror(error)));
  }
  return std::unique_ptr<ChildProcess>(
      new ChildProcess(id, lifetime, std::move(ours), errors));
}

ChildProcess::~ChildProcess() {
  Stop();
  close(errors_);
}

std::string ChildProcess::Stop(double grace_ms) {
  if (id_ == 0) return ending_;
  channel_.Close();
  const double deadline_ms = NowMs() + grace_ms;
  int status = 0;
  while (waitpid(id_, &status, WNOHANG) == 0) {
    const bool overdue = NowMs() >= deadline_ms;
    if (overdue && lifetime_ == Lifetime::kNeverKilled) {
      stuck_ = true;
      return ending_ = absl::StrCat("is stuck, and is left running as process ",
                                    std::exchange(id_, 0));
    }
    if (overdue) Kill();
    absl::SleepFor(absl::Milliseconds(1));
  }
  id_ = 0;
  ending_ = DescribeExit(status);
  if (const std::string words = LastErrorLine(errors_); !words.empty()) {
    absl::StrAppend(&ending_, ": ", words);
  }
  return ending_;
}

void ChildProcess::Kill() {
  if (id_ != 0) kill(id_, SIGKILL);
}

bool ChildProcess::HasEnded() const {
  siginfo_t info = {};
  return id_ == 0 ||
         waitid(P_PID, id_, &info, WEXITED | WNOHANG | WNOWAIT) != 0 ||
         info.si_pid != 0;
}

std::string DescribeExit(int status) {
  return WIFSIGNALED(status)
             ? absl::StrCat("died of signal ", WTERMSIG(status), " (",
                            strsignal(WTERMSIG(status)), ")")
             : absl::StrCat("exited with status ", WEXITSTATUS(status));
}

Channel ConnectToParent(Lifetime lifetime) {
  if (lifetime == Lifetime::kDiesWithParent) {
    // A parent that died before this line shows as a closed channel.
    prctl(PR_SET_PDEATHSIG, SIGKILL);
  } else {
    for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGPIPE}) {
      std::signal(number, SIG_IGN);
    }
  }
  fcntl(kChannelInChild, F_SETFD, FD_CLOEXEC);
  return Channel(kChannelInChild);
}

}  // namespace streamlab
