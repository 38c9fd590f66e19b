// A parent process in a known state, which starts children in one of the ways
// that Python's multiprocessing offers. Each child runs one ReLU on the card.

#ifndef STREAMLAB_EXPERIMENTS_THREADS_VS_PROCESSES_LIB_CHILDREN_H_
#define STREAMLAB_EXPERIMENTS_THREADS_VS_PROCESSES_LIB_CHILDREN_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "common/workers/worker_pool.h"

namespace streamlab {

enum class ParentState { kUntouched, kCountedDevices, kHasContext };

enum class StartMethod {
  kFork,
  kExec,        // Python's "spawn".
  kForkServer,  // A server is forked before CUDA starts, and forks the
                // children.
};

struct StartConfig {
  ParentState state = ParentState::kUntouched;
  StartMethod method = StartMethod::kFork;
  bool parents_stream = false;  // The child uses a stream that the parent made.
  int device = 0;
};

class Parent {
 public:
  // It is a fresh process, since this one has long since started CUDA.
  static absl::StatusOr<Parent> Start(const StartConfig& start);

  // Starts a child, and returns once it has written `output`. An error says
  // just what became of the child. Then call Reap.
  absl::Status RunChild(absl::Span<const float> input, float* output);

  // Waits for the child to exit.
  absl::Status Reap() { return process_->Ask("").status(); }

 private:
  std::unique_ptr<WorkerPool> process_;
};

}  // namespace streamlab

#endif  // STREAMLAB_EXPERIMENTS_THREADS_VS_PROCESSES_LIB_CHILDREN_H_
