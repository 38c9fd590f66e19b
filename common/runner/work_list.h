#ifndef STREAMLAB_COMMON_RUNNER_WORK_LIST_H_
#define STREAMLAB_COMMON_RUNNER_WORK_LIST_H_

#include <ostream>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "common/harness/protocol/options.h"
#include "common/results/records.h"
#include "common/runner/process/experiment_process.h"

namespace streamlab {

// One point of one study.
struct WorkItem : SelectedPoint {
  CaseId Id(const std::string& variant) const {
    return {experiment->name(), study, variant, params};
  }

  const std::string& baseline() const { return variants[0]; }

  // Returns "experiment/study axis=value".
  std::string Title() const;

  ExperimentProcess* experiment = nullptr;
  std::string study;
  std::string calibrated_by;  // A study whose cases it must be given, or "".
  bool is_first_of_study = false;
};

// All that a run will measure, in order.
struct WorkList {
  std::vector<StudyInfo> studies;
  std::vector<WorkItem> items;
  std::vector<std::string> notices;  // The studies', each once.
};

// Asks each experiment what the options select. It is an error if that is
// nothing, or if an axis on the command line belongs to no selected study.
absl::StatusOr<WorkList> ListWork(std::vector<ExperimentProcess>& experiments,
                                  const Options& options);

// Prints the cases, for --list and --explain.
absl::Status PrintWork(const WorkList& work, bool explain, std::ostream& out);

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_RUNNER_WORK_LIST_H_
