#ifndef STREAMLAB_COMMON_HARNESS_MEASURE_TRIAL_PYTHON_TRIALS_H_
#define STREAMLAB_COMMON_HARNESS_MEASURE_TRIAL_PYTHON_TRIALS_H_

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "common/harness/define/definition.h"
#include "common/harness/measure/trial/script_process.h"
#include "common/harness/measure/trial/spare_scripts.h"
#include "common/harness/measure/trial/trial.h"
#include "common/harness/protocol/options.h"
#include "common/results/gpu_facts.h"

namespace streamlab {

// The Python variants of one point. Each has a process of its own, so that none
// sees another's settings, unless the script takes the whole point in one.
class PythonTrials {
 public:
  // `cases` are the point's, and are read as they then stand. The references
  // must outlive this, and this must outlive its trials.
  PythonTrials(const Study& study, const PointDefinition& point,
               const std::vector<Case>& cases, const Options& options,
               const GpuFacts& gpu)
      : study_(study),
        point_(point),
        cases_(cases),
        options_(options),
        gpu_(gpu),
        spares_(SpareScripts::Of(study)) {}

  // Has the script set up and verify a variant. Returns null if it won't be
  // sampled here, since it failed or took its own samples. ResourceExhausted
  // means that there is no room for it beside the point's other variants.
  absl::StatusOr<std::unique_ptr<Trial>> SetUp(const VariantDefinition& variant,
                                               bool card_is_open);

  // Hands the script the samples that are now in the point's cases, and merges
  // its answer into `result`.
  absl::Status Finish(Case& result);

  // Ends every process that has run a script.
  void Stop() {
    spares_.EndPoint();
    scripts_.clear();
  }

 private:
  ScriptProcess* ScriptOf(const std::string& variant) const;

  // The cases of Python variants that no script has yet taken.
  std::vector<Case> Waiting() const;

  // Returns a process for the variant, in which no script has run.
  std::unique_ptr<ScriptProcess> Launch(const VariantDefinition& variant);

  // What a script is told as it starts. It must answer the first of `cases`,
  // and may take them all.
  absl::StatusOr<Json> Request(const std::vector<Case>& cases,
                               const Json& reference) const;

  // The answer to the point's reference, or null. See Point::SetPeerReference.
  absl::StatusOr<Json> AskForReference() const;

  const Study& study_;
  const PointDefinition& point_;
  const std::vector<Case>& cases_;
  const Options& options_;
  const GpuFacts& gpu_;
  SpareScripts& spares_;
  std::optional<absl::StatusOr<Json>> reference_;
  std::vector<std::unique_ptr<ScriptProcess>> scripts_;
};

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_HARNESS_MEASURE_TRIAL_PYTHON_TRIALS_H_
