#include "analysis/traces/trace_file.h"

#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "analysis/traces/chrome_trace.h"
#include "analysis/traces/nsight_trace.h"
#include "analysis/traces/other_formats.h"
#include "common/base/files.h"
#include "common/base/format.h"
#include "common/base/status_macros.h"

namespace streamlab::analysis {
namespace {

// zlib reads a plain file as it is.
using GzFile = std::unique_ptr<gzFile_s, decltype(&gzclose)>;

constexpr std::string_view kSqliteStart = "SQLite format 3";

std::string ReadStart(gzFile file) {
  std::string start(1 << 16, '\0');
  start.resize(std::max(0, gzread(file, start.data(), start.size())));
  gzrewind(file);
  return start;
}

absl::Status ReadStream(gzFile file, Recording& recording) {
  int64_t unpacked = 0;
  bool damaged = false;
  RETURN_IF_ERROR(ReadChromeTrace(
      [&](char* into, size_t space) -> absl::StatusOr<size_t> {
        const int count = gzread(file, into, space);
        int error = Z_OK;
        if (count < 0) gzerror(file, &error);
        if (error == Z_ERRNO)
          return absl::ErrnoToStatus(errno, "can't be read");
        damaged |= count < 0;
        unpacked += std::max(0, count);
        if (unpacked > kMaxTraceBytes) {
          return absl::InvalidArgumentError(
              absl::StrCat("unpacks to over ", FormatBytes(kMaxTraceBytes),
                           ", which is the limit; trace fewer steps"));
        }
        if (unpacked >
            kMaxUnpackRatio * std::max<int64_t>(gzoffset(file), 100'000)) {
          return absl::InvalidArgumentError(
              absl::StrCat("unpacks to over ", kMaxUnpackRatio,
                           " times its size, which is the limit"));
        }
        return std::max(0, count);
      },
      recording));
  if (damaged) {
    recording.Note(
        "The file's compressed data is damaged. What came before that was "
        "read.");
  }
  return absl::OkStatus();
}

absl::Status ReadAnyFormat(const std::filesystem::path& path,
                           Recording& recording) {
  std::error_code error;
  const std::filesystem::file_status status =
      std::filesystem::status(path, error);
  if (error) return absl::NotFoundError(error.message());
  if (!std::filesystem::is_regular_file(status)) {
    return absl::InvalidArgumentError("is not a file; name one trace");
  }
  if (std::cmp_greater(std::filesystem::file_size(path, error),
                       kMaxTraceBytes)) {
    return absl::InvalidArgumentError(
        absl::StrCat("is larger than ", FormatBytes(kMaxTraceBytes),
                     ", which is the limit; trace fewer steps"));
  }
  const GzFile file(gzopen(path.c_str(), "rb"), gzclose);
  if (!file) return absl::ErrnoToStatus(errno, "can't be opened");
  const std::string start = ReadStart(file.get());
  if (const std::optional<std::string> other =
          DescribeOtherFormat(path, start)) {
    return absl::InvalidArgumentError(*other);
  }
  if (start.starts_with(kSqliteStart)) {
    if (gzdirect(file.get()) == 0) {
      return absl::InvalidArgumentError(
          "is a packed database; unpack it with gunzip");
    }
    return ReadNsightTrace(path, recording);
  }
  if (!start.starts_with("\xFF\xFE") && !start.starts_with("\xFE\xFF")) {
    return ReadStream(file.get(), recording);
  }
  ASSIGN_OR_RETURN(const std::string text, ReadText(path));  // From UTF-16.
  size_t done = 0;
  return ReadChromeTrace(
      [&](char* into, size_t space) -> absl::StatusOr<size_t> {
        const size_t count = text.copy(into, space, done);
        done += count;
        return count;
      },
      recording);
}

}  // namespace

absl::StatusOr<LoadedTrace> ReadTraceFile(const std::filesystem::path& path,
                                          std::optional<int64_t> device) {
  Recording recording;
  const absl::Status read = ReadAnyFormat(path, recording);
  absl::StatusOr<LoadedTrace> trace =
      read.ok() ? std::move(recording).Choose(device) : read;
  if (trace.ok()) return trace;
  return absl::Status(
      trace.status().code(),
      absl::StrCat(path.string(), ": ", trace.status().message()));
}

bool LooksLikeTrace(const std::filesystem::path& path) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) return false;
  const GzFile file(gzopen(path.c_str(), "rb"), gzclose);
  const std::string start = file ? ReadStart(file.get()) : "";
  return IsNsightReport(path, start) || start.starts_with(kSqliteStart) ||
         absl::StrContains(start, "\"traceEvents\"") ||
         (absl::StrContains(start, "\"ph\"") &&
          absl::StrContains(start, "\"ts\""));
}

}  // namespace streamlab::analysis
