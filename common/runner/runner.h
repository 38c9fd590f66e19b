// Runs each experiment in its own process, one after another. The runner itself
// never touches CUDA, and alone writes the results, so it outlives any crash.

#ifndef STREAMLAB_COMMON_RUNNER_RUNNER_H_
#define STREAMLAB_COMMON_RUNNER_RUNNER_H_

#include <filesystem>
#include <functional>
#include <iostream>
#include <ostream>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "common/results/run.h"

namespace streamlab {

// The text that the analysis gives for the end of a run. This package can't
// depend on the analysis, so //tools:runner_main supplies these functions. One
// that is left out gives no text.
struct Summaries {
  using Folders = absl::Span<const std::filesystem::path>;
  using Text = absl::StatusOr<std::string>;

  static constexpr auto kNoText = [](const auto&...) { return Text(""); };

  // Returns a table for each study of the run.
  std::function<Text(const Run&)> tables = kNoText;
  // Returns the recorded runs' tables of what the run had no GPU for.
  std::function<Text(const Run&, Folders recorded)> recorded_tables = kNoText;
  // These two take the run's folder, and then those of the recorded runs.
  std::function<Text(Folders)> answers = kNoText;
  std::function<Text(Folders, const std::string& paper)> claims = kNoText;
};

// What the runner works with, apart from its command line.
struct RunnerSetting {
  std::vector<std::filesystem::path> experiments;  // Each a NAME.studies.
  std::vector<std::filesystem::path> recorded_runs;
  std::ostream& out = std::cout;  // The tables.
  std::ostream& log = std::cerr;  // Progress and errors.
  double max_silence_ms = 600e3;  // After this, an experiment counts as hung.
  bool log_is_terminal = false;
  Summaries summaries;
};

// Does what `arguments` ask, and returns the exit status: 0 if all is well, 1
// if a case failed, and 2 on misuse.
int RunExperiments(const std::vector<std::string>& arguments,
                   const RunnerSetting& setting);

// Does the same as a program's main, with the experiments that are among its
// data.
int RunnerMain(int argc, char** argv, const Summaries& summaries);

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_RUNNER_RUNNER_H_
