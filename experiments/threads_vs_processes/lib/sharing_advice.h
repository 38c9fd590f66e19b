#ifndef STREAMLAB_EXPERIMENTS_THREADS_VS_PROCESSES_LIB_SHARING_ADVICE_H_
#define STREAMLAB_EXPERIMENTS_THREADS_VS_PROCESSES_LIB_SHARING_ADVICE_H_

#include <string>

#include "absl/types/span.h"
#include "common/results/records.h"

namespace streamlab {

// Returns the advice that ends a run of own_job. For each batch it has a line
// with the way, the number of instances and the reason, and then the code.
std::string AdviseOnSharing(absl::Span<const Case> cases);

}  // namespace streamlab

#endif  // STREAMLAB_EXPERIMENTS_THREADS_VS_PROCESSES_LIB_SHARING_ADVICE_H_
