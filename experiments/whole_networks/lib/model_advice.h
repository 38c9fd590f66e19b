#ifndef STREAMLAB_EXPERIMENTS_WHOLE_NETWORKS_LIB_MODEL_ADVICE_H_
#define STREAMLAB_EXPERIMENTS_WHOLE_NETWORKS_LIB_MODEL_ADVICE_H_

#include <string>

#include "absl/types/span.h"
#include "common/results/records.h"

namespace streamlab {

// Returns a line for each batch of the study `job`, which says how to run the
// user's model. It ends with the script's label `plan`, which explains the
// gain.
std::string AdviseOnModel(absl::Span<const Case> cases);

}  // namespace streamlab

#endif  // STREAMLAB_EXPERIMENTS_WHOLE_NETWORKS_LIB_MODEL_ADVICE_H_
