#ifndef STREAMLAB_COMMON_RUNNER_UNUSED_FLAGS_H_
#define STREAMLAB_COMMON_RUNNER_UNUSED_FLAGS_H_

#include <string>
#include <vector>

#include "common/harness/protocol/options.h"
#include "common/runner/work_list.h"

namespace streamlab {

// A notice for each flag that was given, and has no effect on `work`.
std::vector<std::string> UnusedFlags(const Options& options,
                                     const WorkList& work);

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_RUNNER_UNUSED_FLAGS_H_
