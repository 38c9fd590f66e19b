#include "common/base/temporary_folder.h"

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <system_error>

#include "absl/status/status.h"

namespace streamlab {

absl::StatusOr<TemporaryFolder> TemporaryFolder::MakeIn(
    const std::filesystem::path& parent) {
  std::string name = parent / ".streamlab-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) {
    return absl::ErrnoToStatus(errno, "can't write in " + parent.string());
  }
  return TemporaryFolder(name);
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  if (!path_.empty()) std::filesystem::remove_all(path_, ignored);
}

}  // namespace streamlab
