// The three programs, less their mains. Each takes the arguments after its own
// name, and returns its exit status: 2 for misuse or bad input.

#ifndef STREAMLAB_ANALYSIS_COMMANDS_H_
#define STREAMLAB_ANALYSIS_COMMANDS_H_

#include <ostream>
#include <string>

#include "absl/types/span.h"

namespace streamlab::analysis {

int ReportCommand(absl::Span<const std::string> arguments, std::ostream& out,
                  std::ostream& errors);

// Returns 1 on a regression.
int CompareCommand(absl::Span<const std::string> arguments, std::ostream& out,
                   std::ostream& errors);

// //analysis:advise.
int AdviseCommand(absl::Span<const std::string> arguments, std::ostream& out,
                  std::ostream& errors);

}  // namespace streamlab::analysis

#endif  // STREAMLAB_ANALYSIS_COMMANDS_H_
