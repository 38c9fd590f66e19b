// Splits a command line with CLI11. What the values mean is the caller's.

#ifndef STREAMLAB_COMMON_INPUT_COMMAND_LINE_H_
#define STREAMLAB_COMMON_INPUT_COMMAND_LINE_H_

#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace streamlab {

// The flags of a command, without their dashes. Each also has --help and -h.
struct Syntax {
  std::vector<std::string> with_values;  // --name=VALUE or --name VALUE.
  std::vector<std::string> switches;     // --name, or --name=true or false.
  std::string passed_on;  // If set, unknown flags that start so are no error.
};

struct CommandLine {
  // "" if the flag wasn't given. A value that was given is never empty.
  std::string Value(const std::string& name) const {
    return values.contains(name) ? values.at(name) : "";
  }

  std::map<std::string, std::string> values;  // The last of each.
  std::set<std::string> switched_on;
  std::vector<std::string> operands;
  std::vector<std::string> passed_on;  // As they were typed.
  std::vector<std::string> notices;    // Of flags that were repeated.
};

// `arguments` are those after the program's name.
absl::StatusOr<CommandLine> ParseCommandLine(
    absl::Span<const std::string> arguments, const Syntax& syntax);

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_INPUT_COMMAND_LINE_H_
