// The body that a WorkerPool runs, the same on a thread as in a process.

#ifndef STREAMLAB_COMMON_WORKERS_WORKER_H_
#define STREAMLAB_COMMON_WORKERS_WORKER_H_

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "common/workers/channel.h"

namespace streamlab {

// Answers one request of the parent. It keeps the worker's state alive.
using WorkerBody =
    std::function<absl::StatusOr<std::string>(std::string_view request)>;

// Sets up worker number `index`, on that worker's own thread.
using WorkerSetUp = absl::StatusOr<WorkerBody> (*)(std::string_view config,
                                                   int index);

// Names a set-up, so that another process of this program can find it. Call it
// from the initialiser of a global. Returns `name`.
const char* RegisterWorker(const char* name, WorkerSetUp set_up);

// Call this first in main. In a worker process it serves the parent and exits.
void ServeIfWorkerProcess(int argc, char** argv);

// For WorkerPool: the flags that start a worker process, and the worker's loop.
// It takes a config and answers when set up; then it takes a start time and a
// request, and answers, until the channel closes. Before an answer it may send
// heartbeats. A heartbeat is an Unavailable error whose message is a time of
// NowMs(), which replaces the pool's deadline for this answer.
inline constexpr char kWorkerFlag[] = "--serve_worker";
inline constexpr char kMpsClientFlag[] = "--serve_mps_client";
void ServeWorker(std::string_view name, int index, Channel& parent);

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_WORKERS_WORKER_H_
