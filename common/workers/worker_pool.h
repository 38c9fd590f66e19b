#ifndef STREAMLAB_COMMON_WORKERS_WORKER_POOL_H_
#define STREAMLAB_COMMON_WORKERS_WORKER_POOL_H_

#include <memory>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"
#include "common/workers/channel.h"
#include "common/workers/child_process.h"
#include "common/workers/mps_daemon.h"

namespace streamlab {

enum class WorkerKind {
  kThreads,
  kProcesses,
  kMpsClients,  // Processes under an MPS daemon of their own.
};

constexpr std::string_view ToString(WorkerKind kind) {
  constexpr std::string_view kNames[] = {"threads", "processes", "mps"};
  return kNames[static_cast<int>(kind)];
}

struct WorkerOptions {
  const char* name = nullptr;  // From RegisterWorker.
  std::string config;
  WorkerKind kind = WorkerKind::kThreads;
  int count = 1;
  double timeout_ms = 60e3;  // For the set-up, and for each request.
  std::string mps_card;      // For MPS clients, the card's UUID.
  // For processes, a program and its arguments to run in place of the body
  // `name`. It gets its index as a last argument, and must speak as ServeWorker
  // does, on descriptor 3.
  std::vector<std::string> command;
  Environment environment;  // For processes.
};

// Runs one body on several threads or processes.
//
// After any error the pool is spent, and its processes are gone. A thread can't
// be killed, and an MPS client may not be: one that missed its deadline is left
// behind, still running, so end the process before timing anything else.
class WorkerPool {
 public:
  // Returns once every worker is set up.
  static absl::StatusOr<std::unique_ptr<WorkerPool>> Start(
      const WorkerOptions& options);

  // Start in two steps, so that several pools can set up at once.
  static absl::StatusOr<std::unique_ptr<WorkerPool>> Launch(
      const WorkerOptions& options);
  absl::Status AwaitSetUp() { return Gather().status(); }

  WorkerPool(const WorkerPool&) = delete;
  WorkerPool& operator=(const WorkerPool&) = delete;
  ~WorkerPool();

  // Releases all workers on `request` at one instant. Returns their answers.
  absl::StatusOr<std::vector<std::string>> Ask(std::string_view request);

 private:
  struct Member {
    Channel& channel() { return process ? process->channel() : *to_thread; }

    std::unique_ptr<ChildProcess> process;
    std::unique_ptr<Channel> to_thread;
    std::thread thread;
  };

  explicit WorkerPool(double timeout_ms) : timeout_ms_(timeout_ms) {}

  absl::StatusOr<std::vector<std::string>> Gather();

  // Gives threads until `deadline_ms` to end, and processes `grace_ms`. An
  // error names the MPS clients that are stuck.
  absl::Status Stop(double deadline_ms, double grace_ms);

  double timeout_ms_;
  std::unique_ptr<MpsDaemon> daemon_;
  std::vector<Member> members_;
};

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_WORKERS_WORKER_POOL_H_
