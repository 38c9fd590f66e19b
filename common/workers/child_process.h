#ifndef STREAMLAB_COMMON_WORKERS_CHILD_PROCESS_H_
#define STREAMLAB_COMMON_WORKERS_CHILD_PROCESS_H_

#include <sys/types.h>

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "common/workers/channel.h"

namespace streamlab {

// Variables to set, by name, beyond those that this process has.
using Environment = std::map<std::string, std::string>;

enum class Lifetime {
  kDiesWithParent,
  // For a process that may not be killed. Ctrl-C and SIGTERM pass it by, and it
  // must end by itself once its channel has closed.
  kNeverKilled,
};

// A program started by exec, with a channel to it. It is never a bare fork,
// which would inherit a CUDA runtime that it can't use.
class ChildProcess {
 public:
  // The lifetime holds once the child has called ConnectToParent with it. Its
  // parent is the calling thread.
  static absl::StatusOr<std::unique_ptr<ChildProcess>> Start(
      const std::filesystem::path& program,
      const std::vector<std::string>& arguments,
      const Environment& environment = {},
      Lifetime lifetime = Lifetime::kDiesWithParent);

  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess();

  Channel& channel() { return channel_; }

  // Closes the channel, which asks the child to end, and reaps it. After
  // `grace_ms` it is killed, if its lifetime allows, or else left running.
  // Returns how it ended, with the end of what it wrote to stderr.
  std::string Stop(double grace_ms = 10e3);

  // Sends SIGKILL, whatever the lifetime. It still needs Stop.
  void Kill();

  // Whether it has exited. It still needs Stop.
  bool HasEnded() const;

  // Whether Stop has left it running.
  bool stuck() const { return stuck_; }

 private:
  ChildProcess(pid_t id, Lifetime lifetime, Channel channel, int errors)
      : id_(id),
        lifetime_(lifetime),
        channel_(std::move(channel)),
        errors_(errors) {}

  pid_t id_;  // 0 once stopped.
  Lifetime lifetime_;
  Channel channel_;
  int errors_;  // A file in memory that is the child's stderr.
  std::string ending_;
  bool stuck_ = false;
};

// The child's end of the channel. The lifetime holds from here on.
Channel ConnectToParent(Lifetime lifetime = Lifetime::kDiesWithParent);

// As in "exited with status 1", for a status from waitpid.
std::string DescribeExit(int status);

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_WORKERS_CHILD_PROCESS_H_
