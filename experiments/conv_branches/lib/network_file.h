// Reads a workload file. docs/workloads.md gives the format.

#ifndef STREAMLAB_EXPERIMENTS_CONV_BRANCHES_LIB_NETWORK_FILE_H_
#define STREAMLAB_EXPERIMENTS_CONV_BRANCHES_LIB_NETWORK_FILE_H_

#include <cstdint>
#include <filesystem>

#include "absl/status/statusor.h"
#include "experiments/conv_branches/lib/network.h"

namespace streamlab {

inline constexpr int64_t kMaxBranches = 4096;
inline constexpr int64_t kMaxLayers = 16384;  // In all branches together.

// An error starts with "file:line: ", unless the file can't be read at all.
absl::StatusOr<Network> ReadNetwork(const std::filesystem::path& file);

}  // namespace streamlab

#endif  // STREAMLAB_EXPERIMENTS_CONV_BRANCHES_LIB_NETWORK_FILE_H_
