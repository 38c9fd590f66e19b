// What the programs share.

#ifndef STREAMLAB_ANALYSIS_COMMANDS_COMMAND_H_
#define STREAMLAB_ANALYSIS_COMMANDS_COMMAND_H_

#include <ostream>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "analysis/input/source.h"
#include "common/input/command_line.h"

namespace streamlab::analysis {

struct Command {
  const char* usage;
  Syntax syntax;
  // Returns the exit status.
  absl::StatusOr<int> (*run)(const CommandLine& line, std::ostream& out,
                             std::ostream& errors);
};

// Returns the exit status, which is 2 for misuse or bad input. `arguments` are
// those after the program's name.
int RunCommand(const Command& command, absl::Span<const std::string> arguments,
               std::ostream& out, std::ostream& errors);

void Warn(absl::Span<const std::string> warnings, std::ostream& errors);

// Reads the runs at the user's `paths`, and prints their warnings. With no
// paths it reads the recorded runs, whose warnings a user can't act on, and
// which only the report shows.
absl::StatusOr<std::vector<Source>> ReadAndWarn(
    absl::Span<const std::string> paths, std::ostream& errors);

}  // namespace streamlab::analysis

#endif  // STREAMLAB_ANALYSIS_COMMANDS_COMMAND_H_
