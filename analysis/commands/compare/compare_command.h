#ifndef STREAMLAB_ANALYSIS_COMMANDS_COMPARE_COMPARE_COMMAND_H_
#define STREAMLAB_ANALYSIS_COMMANDS_COMPARE_COMPARE_COMMAND_H_

#include <ostream>
#include <string>

#include "absl/types/span.h"

namespace streamlab::analysis {

// //analysis:compare. Returns the exit status, which is 1 on a regression.
int CompareCommand(absl::Span<const std::string> arguments, std::ostream& out,
                   std::ostream& errors);

}  // namespace streamlab::analysis

#endif  // STREAMLAB_ANALYSIS_COMMANDS_COMPARE_COMPARE_COMMAND_H_
