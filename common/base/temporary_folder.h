#ifndef STREAMLAB_COMMON_BASE_TEMPORARY_FOLDER_H_
#define STREAMLAB_COMMON_BASE_TEMPORARY_FOLDER_H_

#include <filesystem>
#include <utility>

#include "absl/status/statusor.h"

namespace streamlab {

// A new folder of a unique name, which is removed with this object.
class TemporaryFolder {
 public:
  static absl::StatusOr<TemporaryFolder> MakeIn(
      const std::filesystem::path& parent);

  TemporaryFolder(TemporaryFolder&& other) noexcept
      : path_(std::exchange(other.path_, {})) {}
  ~TemporaryFolder();

  const std::filesystem::path& path() const { return path_; }

 private:
  explicit TemporaryFolder(std::filesystem::path path)
      : path_(std::move(path)) {}

  std::filesystem::path path_;
};

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_BASE_TEMPORARY_FOLDER_H_
