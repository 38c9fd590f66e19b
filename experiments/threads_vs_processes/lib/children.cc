#include "experiments/threads_vs_processes/lib/children.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "common/base/status_macros.h"
#include "common/cuda/status.h"
#include "common/workers/worker.h"
#include "experiments/threads_vs_processes/lib/bytes.h"
#include "kernels/elementwise.h"

namespace streamlab {
namespace {

struct ChildTask {
  int device = 0;
  cudaStream_t stream = nullptr;
};

// All that a child does. Its exit frees the memory.
absl::StatusOr<std::string> ReluOnCard(const ChildTask& task,
                                       std::string_view input) {
  RETURN_IF_ERROR(CUDA_STATUS(cudaSetDevice(task.device)));
  void* x = nullptr;
  RETURN_IF_ERROR(CUDA_STATUS(cudaMalloc(&x, input.size())));
  RETURN_IF_ERROR(CUDA_STATUS(cudaMemcpyAsync(
      x, input.data(), input.size(), cudaMemcpyHostToDevice, task.stream)));
  LaunchElementwise(
      Step::kRelu, 1, static_cast<float*>(x), static_cast<float*>(x),
      static_cast<int64_t>(input.size() / sizeof(float)), task.stream);
  RETURN_IF_ERROR(CUDA_STATUS(cudaStreamSynchronize(task.stream)));
  std::string output(input.size(), '\0');
  RETURN_IF_ERROR(CUDA_STATUS(
      cudaMemcpy(output.data(), x, output.size(), cudaMemcpyDeviceToHost)));
  return output;
}

// A forked process that runs `body` with a channel to us, and dies with us.
class Fork {
 public:
  explicit Fork(const std::function<void(Channel&)>& body)
      : ends_(Channel::MakePair()), id_(fork()) {
    PCHECK(id_ >= 0);
    (id_ == 0 ? ends_.first : ends_.second).Close();
    if (id_ > 0) return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    body(ends_.second);
    _exit(0);
  }
  Fork(const Fork&) = delete;
  Fork& operator=(const Fork&) = delete;
  ~Fork() { Reap(); }

  Channel& channel() { return ends_.first; }

  std::string Reap() {
    channel().Close();
    int status = 0;
    if (id_ > 0) waitpid(std::exchange(id_, 0), &status, 0);
    return DescribeExit(status);
  }

 private:
  std::pair<Channel, Channel> ends_;
  pid_t id_;
};

// Each of these bodies starts a child for an input, and reaps it for none.
WorkerBody Forking(const ChildTask& task) {
  return [task, child = std::shared_ptr<Fork>()](
             std::string_view input) mutable -> absl::StatusOr<std::string> {
    child.reset();
    if (input.empty()) return "";
    child = std::make_shared<Fork>(
        [&](Channel& parent) { parent.Send(ReluOnCard(task, input)); });
    absl::StatusOr<std::string> output = child->channel().Receive();
    if (output.ok()) return output;
    return absl::InternalError(
        absl::IsAborted(output.status())
            ? "The child " + child->Reap()
            : absl::StrCat("The child reported: ", output.status().message()));
  };
}

WorkerBody ThroughServer(const ChildTask& task) {
  const auto server = std::make_shared<Fork>([&](Channel& parent) {
    const WorkerBody serve = Forking(task);
    for (auto input = parent.Receive(); input.ok(); input = parent.Receive()) {
      parent.Send(serve(*input));
    }
  });
  return [server](std::string_view input) {
    server->channel().Send(std::string(input));
    return server->channel().Receive();
  };
}

const char* const kChild = RegisterWorker(
    "child", [](std::string_view config, int) -> absl::StatusOr<WorkerBody> {
      return std::bind_front(ReluOnCard, FromBytes<ChildTask>(config));
    });

WorkerBody Executing(const ChildTask& task) {
  return [task, child = std::shared_ptr<WorkerPool>()](
             std::string_view input) mutable -> absl::StatusOr<std::string> {
    child.reset();
    if (input.empty()) return "";
    ASSIGN_OR_RETURN(child,
                     WorkerPool::Start({.name = kChild,
                                        .config = ToBytes(task),
                                        .kind = WorkerKind::kProcesses}));
    const auto outputs = child->Ask(input);
    if (outputs.ok()) return outputs->front();
    return absl::InternalError(absl::StrReplaceAll(
        outputs.status().message(), {{"worker 0", "The child"}}));
  };
}

absl::StatusOr<WorkerBody> SetUpParent(std::string_view config, int) {
  const auto start = FromBytes<StartConfig>(config);
  ChildTask task = {start.device};
  WorkerBody server =
      start.method == StartMethod::kForkServer ? ThroughServer(task) : nullptr;
  if (int count = 0; start.state != ParentState::kUntouched) {
    RETURN_IF_ERROR(CUDA_STATUS(cudaGetDeviceCount(&count)));
  }
  if (start.state == ParentState::kHasContext) {
    RETURN_IF_ERROR(CUDA_STATUS(cudaSetDevice(start.device)));
  }
  if (start.parents_stream) {
    RETURN_IF_ERROR(CUDA_STATUS(cudaStreamCreate(&task.stream)));
  }
  if (server) return server;
  return start.method == StartMethod::kFork ? Forking(task) : Executing(task);
}

const char* const kParent = RegisterWorker("parent", SetUpParent);

}  // namespace

absl::StatusOr<Parent> Parent::Start(const StartConfig& start) {
  Parent parent;
  ASSIGN_OR_RETURN(parent.process_,
                   WorkerPool::Start({.name = kParent,
                                      .config = ToBytes(start),
                                      .kind = WorkerKind::kProcesses}));
  return parent;
}

absl::Status Parent::RunChild(absl::Span<const float> input, float* output) {
  const auto answers = process_->Ask(BytesOf(input));
  if (!answers.ok()) {
    return {
        answers.status().code(),
        absl::StripPrefix(answers.status().message(), "worker 0 reported: ")};
  }
  answers->front().copy(reinterpret_cast<char*>(output), BytesOf(input).size());
  return absl::OkStatus();
}

}  // namespace streamlab
