// Starts a run's folder, or takes up one that was interrupted.

#ifndef STREAMLAB_COMMON_RUNNER_OUTPUT_RUN_FOLDER_H_
#define STREAMLAB_COMMON_RUNNER_OUTPUT_RUN_FOLDER_H_

#include "absl/status/statusor.h"
#include "common/harness/protocol/options.h"
#include "common/results/json.h"
#include "common/results/run.h"
#include "common/results/run_writer.h"
#include "common/runner/work_list.h"

namespace streamlab {

struct RunFolder {
  RunWriter writer;
  Json provenance;  // As it is in run.json.
  Run earlier;      // The whole points and the traces that are there already.
};

// Claims the folder and writes run.json. With --resume, it refuses a run whose
// card, build or flags aren't those of `provenance`, and then changes nothing.
absl::StatusOr<RunFolder> OpenRunFolder(const Options& options,
                                        const WorkList& work, Json provenance);

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_RUNNER_OUTPUT_RUN_FOLDER_H_
