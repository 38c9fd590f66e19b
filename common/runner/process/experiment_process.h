#ifndef STREAMLAB_COMMON_RUNNER_PROCESS_EXPERIMENT_PROCESS_H_
#define STREAMLAB_COMMON_RUNNER_PROCESS_EXPERIMENT_PROCESS_H_

#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "common/base/status_macros.h"
#include "common/harness/protocol/messages.h"
#include "common/workers/child_process.h"

namespace streamlab {

// A signal to the whole job may reach a child first. Call this before blaming a
// case for that, so that the signal ends us too and the case is left to
// --resume.
void AwaitOwnInterruption();

// The runner's handle on an experiment's program, NAME.studies. The process is
// started on demand, and again after it was stopped or lost.
class ExperimentProcess {
 public:
  using Listener = std::function<void(const Running&)>;

  ExperimentProcess(std::filesystem::path program,
                    const std::vector<std::string>& user_arguments,
                    double max_silence_ms);

  std::string name() const { return program_.stem(); }

  // The answer to `task`, from a process that started with `environment`. After
  // an error the process is gone. A task that was suspended is done again.
  // `listener` hears what the process says while it works.
  template <typename T>
  absl::StatusOr<typename T::Answer> Ask(const T& task,
                                         const Environment& environment = {},
                                         const Listener& listener = nullptr) {
    ASSIGN_OR_RETURN(Reply reply, Exchange(task, environment, listener));
    return std::get<typename T::Answer>(std::move(reply));
  }

  // The variant that was running when Ask last returned, or "".
  const std::string& running() const { return running_; }

  void Stop() { child_.reset(); }

 private:
  absl::StatusOr<Reply> Exchange(const Task& task,
                                 const Environment& environment,
                                 const Listener& listener);
  absl::StatusOr<Reply> ExchangeOnce(const Task& task,
                                     const Listener& listener);

  std::filesystem::path program_;
  std::vector<std::string> arguments_;
  double max_silence_ms_;
  std::unique_ptr<ChildProcess> child_;
  Environment environment_;
  std::string running_;
};

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_RUNNER_PROCESS_EXPERIMENT_PROCESS_H_
