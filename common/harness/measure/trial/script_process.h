#ifndef STREAMLAB_COMMON_HARNESS_MEASURE_TRIAL_SCRIPT_PROCESS_H_
#define STREAMLAB_COMMON_HARNESS_MEASURE_TRIAL_SCRIPT_PROCESS_H_

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "common/harness/define/definition.h"
#include "common/results/json.h"
#include "common/workers/worker_pool.h"

namespace streamlab {

// Returns the error that would end a case as the script's answer has ended it.
absl::Status StatusOfAnswer(const Json& answer);

// One run of an experiment's torch_peer.py, in one process or in each of a
// variant's workers. common/runner/streamlab_script.py is the other end.
//
// The script runs from top to bottom. Each request lets it go on until it sends
// one of these replies:
//
//   {"takes": [VARIANT...]}    It will answer these cases, and waits.
//   {"is_set_up": true}        Its start-up is over, and it waits.
//   {"sampled": [VARIANT...]}  It has verified these, and waits for requests
//                              {"run": VARIANT} or one {"samples": ...}.
//   {"timings": [TIMING...]}   It has run a variant once.
//   {"answers": [CASE...]}     It has ended.
//
// The first error is kept, and every later call returns it.
class ScriptProcess {
 public:
  // Starts Python, which then loads PyTorch and `imports` in the background.
  // `mps_card` is the card's UUID, which only MPS clients need.
  explicit ScriptProcess(const std::optional<Workers>& workers = std::nullopt,
                         const std::string& mps_card = "",
                         const std::vector<std::string>& imports = {});

  // Waits until those are loaded.
  absl::Status AwaitPython();

  // Runs the script until it can be sampled or has ended. `request` has its
  // command line and its cases, and `variant` is the one that it is run for.
  absl::Status SetUp(const Json& request, const std::string& variant);

  absl::StatusOr<Sample> Run(const std::string& variant);

  // Gives the script its samples, by variant, and lets it end.
  absl::Status Finish(const Json& samples);

  // The line that the script wrote for a case, once it has ended. It is
  // ResourceExhausted if the case was skipped for want of memory.
  absl::StatusOr<Json> Answer(const std::string& variant) const;

  bool takes(const std::string& name) const { return taken_.contains(name); }
  bool samples(const std::string& name) const {
    return sampled_.contains(name);
  }
  bool is_running() const { return pool_ != nullptr; }

  // From the start of Python until the script said that it was set up, or 0.
  double startup_ms() const { return startup_ms_; }

 private:
  // Sends a request to all workers, and returns their replies. If one has
  // ended, it keeps the answers and stops them all.
  absl::StatusOr<Json> Ask(const Json& request);

  absl::Status Fail(const absl::Status& error);

  std::unique_ptr<WorkerPool> pool_;
  absl::Status error_;
  bool python_is_loaded_ = false;
  double launched_ms_;
  double startup_ms_ = 0;
  std::set<std::string> taken_;
  std::set<std::string> sampled_;
  Json answers_ = Json::object();  // By variant.
};

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_HARNESS_MEASURE_TRIAL_SCRIPT_PROCESS_H_
