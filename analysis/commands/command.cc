#include "analysis/commands/command.h"

#include <filesystem>

#include "analysis/input/inputs.h"
#include "common/base/data_files.h"
#include "common/base/files.h"
#include "common/base/format.h"
#include "common/base/status_macros.h"

namespace streamlab::analysis {

int RunCommand(const Command& command, absl::Span<const std::string> arguments,
               std::ostream& out, std::ostream& errors) {
  const absl::StatusOr<CommandLine> line =
      ParseCommandLine(arguments, command.syntax);
  absl::StatusOr<int> result = 0;
  if (!line.ok()) {
    result = line.status();
  } else if (line->switched_on.contains("help")) {
    out << command.usage;
  } else {
    Warn(line->notices, errors);
    result = command.run(*line, out, errors);
  }
  if (!out.flush()) {
    result = absl::DataLossError("can't write to standard output");
  }
  if (!result.ok()) {
    errors << "error: " << OneLine(result.status().message()) << "\n";
  }
  return result.value_or(2);
}

void Warn(absl::Span<const std::string> warnings, std::ostream& errors) {
  for (const std::string& warning : warnings) {
    errors << "warning: " << OneLine(warning) << "\n";
  }
}

absl::StatusOr<std::vector<Source>> ReadAndWarn(
    absl::Span<const std::string> paths, std::ostream& errors) {
  std::vector<std::filesystem::path> runs;
  for (const std::string& path : paths) runs.push_back(UserPath(path));
  if (runs.empty()) runs = RecordedRuns();
  if (runs.empty()) {
    return absl::NotFoundError(
        "analysis/results holds no recorded run; name a run's folder");
  }
  ASSIGN_OR_RETURN(std::vector<Source> sources, ReadSources(runs));
  if (paths.empty()) return sources;
  for (const Source& source : sources) Warn(source.run.warnings, errors);
  return sources;
}

}  // namespace streamlab::analysis
