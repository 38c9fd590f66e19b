#ifndef STREAMLAB_ANALYSIS_COMMANDS_ADVISE_ADVISE_COMMAND_H_
#define STREAMLAB_ANALYSIS_COMMANDS_ADVISE_ADVISE_COMMAND_H_

#include <ostream>
#include <string>

#include "absl/types/span.h"

namespace streamlab::analysis {

// //analysis:advise. Returns the exit status.
int AdviseCommand(absl::Span<const std::string> arguments, std::ostream& out,
                  std::ostream& errors);

}  // namespace streamlab::analysis

#endif  // STREAMLAB_ANALYSIS_COMMANDS_ADVISE_ADVISE_COMMAND_H_
