// All that can be learnt about a case without a GPU.

#ifndef STREAMLAB_COMMON_HARNESS_SELECT_INSPECT_H_
#define STREAMLAB_COMMON_HARNESS_SELECT_INSPECT_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "common/harness/define/definition.h"

namespace streamlab {

// Checks the variant's schedules at full size, and evaluates them against the
// reference at the small size, exactly too if the study asks. Plain CUDA has
// nothing to inspect, and passes.
absl::Status Inspect(const Study& study, const Params& params,
                     const std::string& variant, uint64_t seed);

// The variant's buffers and first operations, and the checker's report.
std::string Explain(const VariantDefinition& variant);

// The passes that verify the study at one size.
std::vector<Pass> VerifyingPasses(const Study& study, bool small);

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_HARNESS_SELECT_INSPECT_H_
