#include "analysis/publish.h"

#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <string>
#include <string_view>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "common/base/files.h"
#include "common/base/status_macros.h"
#include "common/base/temporary_folder.h"

namespace streamlab::analysis {
namespace {

namespace fs = std::filesystem;

// The manifest is a file that anyone can edit, so it can only name what a
// report could have held.
bool IsReportFile(const fs::path& name) {
  return name == "HEADLINE.md" || name.parent_path() == "figures" ||
         name.parent_path() == "tables";
}

}  // namespace

absl::Status Publish(Files files, const fs::path& out) {
  std::string manifest;
  for (const auto& [name, bytes] : files) {
    absl::StrAppend(&manifest, name, "\n");
  }
  files[kManifest] = manifest;

  RETURN_IF_ERROR(MakeDirectories(out));
  ASSIGN_OR_RETURN(const TemporaryFolder staging, TemporaryFolder::MakeIn(out));
  std::error_code error;
  for (const auto& [name, bytes] : files) {
    const fs::path target = out / name;
    RETURN_IF_ERROR(MakeDirectories(target.parent_path()));
    if (fs::is_directory(target, error)) {
      return absl::ErrnoToStatus(EISDIR, "can't write " + target.string());
    }
    if (access(target.parent_path().c_str(), W_OK) != 0) {
      return absl::ErrnoToStatus(errno, "can't write " + target.string());
    }
    RETURN_IF_ERROR(MakeDirectories((staging.path() / name).parent_path()));
    RETURN_IF_ERROR(WriteFile(staging.path() / name, bytes));
  }

  const std::string old_manifest = ReadText(out / kManifest).value_or("");
  for (const auto& [name, bytes] : files) {
    fs::rename(staging.path() / name, out / name, error);
    if (error) {
      return absl::ErrnoToStatus(error.value(),
                                 "can't write " + (out / name).string());
    }
  }
  for (const std::string_view name : absl::StrSplit(old_manifest, '\n')) {
    if (IsReportFile(name) && !files.contains(std::string(name))) {
      unlink((out / name).c_str());
    }
  }
  return absl::OkStatus();
}

}  // namespace streamlab::analysis
