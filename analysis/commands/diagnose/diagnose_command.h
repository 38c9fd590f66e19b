#ifndef STREAMLAB_ANALYSIS_COMMANDS_DIAGNOSE_DIAGNOSE_COMMAND_H_
#define STREAMLAB_ANALYSIS_COMMANDS_DIAGNOSE_DIAGNOSE_COMMAND_H_

#include <ostream>
#include <string>

#include "absl/types/span.h"

namespace streamlab::analysis {

// //analysis:diagnose. Returns the exit status.
int DiagnoseCommand(absl::Span<const std::string> arguments, std::ostream& out,
                    std::ostream& errors);

}  // namespace streamlab::analysis

#endif  // STREAMLAB_ANALYSIS_COMMANDS_DIAGNOSE_DIAGNOSE_COMMAND_H_
