#include "common/harness/protocol/peer_script.h"

#include <filesystem>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/base/data_files.h"

namespace streamlab {

absl::StatusOr<std::filesystem::path> FindPeerScript(
    const std::string& experiment) {
  const std::vector<std::filesystem::path> found =
      FindDataFiles(absl::StrCat("/", experiment, "/torch/torch_peer.py"));
  if (!found.empty()) return found[0];
  return absl::NotFoundError(
      absl::StrCat(experiment, " has peers, but no torch/torch_peer.py"));
}

}  // namespace streamlab
