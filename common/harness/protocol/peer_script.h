#ifndef STREAMLAB_COMMON_HARNESS_PROTOCOL_PEER_SCRIPT_H_
#define STREAMLAB_COMMON_HARNESS_PROTOCOL_PEER_SCRIPT_H_

#include <filesystem>
#include <string>

#include "absl/status/statusor.h"

namespace streamlab {

// Returns the script that has an experiment's Python variants. It is
// torch/torch_peer.py, among the program's data.
absl::StatusOr<std::filesystem::path> FindPeerScript(
    const std::string& experiment);

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_HARNESS_PROTOCOL_PEER_SCRIPT_H_
