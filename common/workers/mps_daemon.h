// A private daemon of NVIDIA's Multi-Process Service, with its own directories.
// No other daemon, and no setting of the card, is touched.
//
// Killing a client with work in flight can hang the card. So a guardian process
// runs the daemon. It outlives Ctrl-C and our own death, waits until every
// client has ended, and only then has the daemon quit. It kills no client.

#ifndef STREAMLAB_COMMON_WORKERS_MPS_DAEMON_H_
#define STREAMLAB_COMMON_WORKERS_MPS_DAEMON_H_

#include <memory>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "common/workers/child_process.h"

namespace streamlab {

// Looked for on PATH.
inline constexpr char kMpsControl[] = "nvidia-cuda-mps-control";

// Unimplemented, with the cure, if that program isn't there.
absl::Status FindMpsControl();

class MpsDaemon {
 public:
  // Serves the card with this UUID alone. `patience_ms` is for the start, and
  // for clients to end. Unimplemented means that MPS can't be had here.
  static absl::StatusOr<std::unique_ptr<MpsDaemon>> Start(
      const std::string& card, double patience_ms);

  // What a client must start with. It sees the card as device 0.
  const Environment& environment() const { return environment_; }

  // Waits for the clients to end and the daemon to quit. The error names
  // clients that are stuck; the daemon then quits by itself once they have
  // ended.
  absl::Status Stop();

 private:
  MpsDaemon(std::unique_ptr<ChildProcess> guardian, Environment environment)
      : guardian_(std::move(guardian)), environment_(std::move(environment)) {}

  std::unique_ptr<ChildProcess> guardian_;
  Environment environment_;
};

// A client calls this before it starts CUDA. The daemon then stays until this
// process has ended.
absl::Status EnrolAsMpsClient();

// For ServeIfWorkerProcess.
void ServeIfMpsGuardian(int argc, char** argv);

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_WORKERS_MPS_DAEMON_H_
