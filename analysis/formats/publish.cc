#include "analysis/formats/publish.h"

#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <filesystem>
#include <set>
#include <string>
#include <system_error>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "common/base/files.h"
#include "common/base/status_macros.h"

namespace streamlab::analysis {
namespace {

namespace fs = std::filesystem;

// The manifest is a file that anyone can edit, so it can only name what a
// report could have held.
bool IsReportFile(const fs::path& name) {
  return name == "HEADLINE.md" || name.parent_path() == "figures" ||
         name.parent_path() == "tables";
}

absl::Status CheckWritable(const fs::path& target, const std::string& bytes,
                           bool was_generated) {
  std::error_code ignored;
  const fs::file_status status = fs::symlink_status(target, ignored);
  if (fs::is_directory(status)) {
    return absl::ErrnoToStatus(EISDIR, "can't write " + target.string());
  }
  if (!fs::exists(status) || was_generated) return absl::OkStatus();
  if (const auto old = ReadFile(target); old.ok() && *old == bytes) {
    return absl::OkStatus();
  }
  return absl::AlreadyExistsError(
      target.string() +
      " was not written by a report, and would be lost; move it, or choose "
      "another --out");
}

absl::Status Stage(const Files& files, const fs::path& out,
                   const fs::path& staging) {
  for (const auto& [name, bytes] : files) {
    const fs::path folder = (out / name).parent_path();
    RETURN_IF_ERROR(MakeDirectories(folder));
    if (access(folder.c_str(), W_OK) != 0) {
      return absl::ErrnoToStatus(errno, "can't write " + (out / name).string());
    }
    RETURN_IF_ERROR(MakeDirectories((staging / name).parent_path()));
    RETURN_IF_ERROR(WriteFile(staging / name, bytes));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Publish(Files files, const fs::path& out) {
  std::string manifest;
  for (const auto& [name, bytes] : files) {
    absl::StrAppend(&manifest, name, "\n");
  }
  RETURN_IF_ERROR(MakeDirectories(out));
  ASSIGN_OR_RETURN(const FileLock lock, FileLock::Take(out, /*wait=*/true));
  const std::set<std::string> generated =
      absl::StrSplit(ReadText(out / kManifest).value_or(""), '\n');
  for (const auto& [name, bytes] : files) {
    RETURN_IF_ERROR(CheckWritable(out / name, bytes, generated.contains(name)));
  }
  files[kManifest] = manifest;

  // Ctrl-C waits until the report is whole. What SIGKILL leaves in the staging
  // folder goes with the next report.
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &before);
  const fs::path staging = out / ".streamlab-staging";
  std::error_code error;
  const absl::Cleanup tidy = [&] {
    fs::remove_all(staging, error);
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
  };
  RETURN_IF_ERROR(Stage(files, out, staging));

  // In this order, the manifest lists every generated file at every moment.
  for (const std::string& name : generated) {
    if (IsReportFile(name) && !files.contains(name)) {
      unlink((out / name).c_str());
    }
  }
  for (const auto& [name, bytes] : files) {
    fs::rename(staging / name, out / name, error);
    if (error) {
      return absl::ErrnoToStatus(error.value(),
                                 "can't write " + (out / name).string());
    }
  }
  return absl::OkStatus();
}

}  // namespace streamlab::analysis
