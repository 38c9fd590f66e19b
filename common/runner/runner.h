// Runs each experiment in its own process, one after another. The runner itself
// never touches CUDA, and alone writes the results, so it outlives any crash.

#ifndef STREAMLAB_COMMON_RUNNER_RUNNER_H_
#define STREAMLAB_COMMON_RUNNER_RUNNER_H_

#include <filesystem>
#include <iostream>
#include <ostream>
#include <string>
#include <vector>

namespace streamlab {

struct RunnerSetting {
  std::vector<std::filesystem::path> experiments;  // Each a NAME.studies.
  std::vector<std::filesystem::path> peers;        // In NAME/torch/ or NAME/.
  std::vector<std::filesystem::path> recorded_runs;
  std::ostream& out = std::cout;  // The tables.
  std::ostream& log = std::cerr;  // Progress and errors.
  double max_silence_ms = 600e3;  // After this, an experiment counts as hung.
};

// Returns the exit status: 0 all is well, 1 a case failed, 2 misuse.
int RunExperiments(const std::vector<std::string>& arguments,
                   const RunnerSetting& setting);

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_RUNNER_RUNNER_H_
