#include "analysis/traces/other_formats.h"

#include <algorithm>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace streamlab::analysis {
namespace {

struct Packing {
  size_t offset;
  std::string_view signature;
  std::string_view name;
  std::string_view command;
};

constexpr Packing kPackings[] = {
    {0, "PK\x03\x04", "a zip archive", "unzip"},
    {257, "ustar", "a tar archive", "tar -xf"},
    {0, "7z\xBC\xAF", "a 7-Zip archive", "7z x"},
    {0, "Rar!\x1A", "a RAR archive", "unrar x"},
    {0, "\x28\xB5\x2F\xFD", "packed by zstd", "unzstd"},
    {0, "\3757zXZ", "packed by xz", "unxz"},
    {0, "BZh", "packed by bzip2", "bunzip2"},
    {0, "\x1F\x8B", "packed twice by gzip", "gunzip"}};

// Perfetto's and XLA's messages both open with field 1, whose tag is the byte
// of a line feed. JSON may start with that too, but has no control characters.
bool IsProtobuf(std::string_view start) {
  return start.starts_with('\n') &&
         std::ranges::any_of(start.substr(0, 256), [](unsigned char byte) {
           return byte < ' ' && byte != '\n' && byte != '\r' && byte != '\t';
         });
}

}  // namespace

bool IsNsightReport(const std::filesystem::path& path, std::string_view start) {
  return path.extension() == ".nsys-rep" || path.extension() == ".qdrep" ||
         start.starts_with("NVIDIA Tegra Profiler Report");
}

std::optional<std::string> DescribeOtherFormat(
    const std::filesystem::path& path, std::string_view start) {
  const std::string file = path.filename().string();
  if (IsNsightReport(path, start)) {
    return absl::StrCat(
        "is in Nsight Systems' private format; run nsys export --type=sqlite ",
        file, ", and diagnose the .sqlite file");
  }
  const size_t first = start.find_first_not_of(" \t\r\n");
  const bool is_json = first != std::string_view::npos && !IsProtobuf(start) &&
                       (start[first] == '{' || start[first] == '[');
  if (is_json) return std::nullopt;
  for (const auto& [offset, signature, name, command] : kPackings) {
    if (start.size() > offset && start.substr(offset).starts_with(signature)) {
      return absl::StrCat("is ", name, "; unpack it with ", command,
                          ", and name one trace that it holds");
    }
  }
  // An XSpace names its first plane, such as "/host:CPU", at once.
  const std::string_view opening = start.substr(0, 64);
  if (absl::StrContains(file, ".xplane.pb") ||
      (IsProtobuf(start) && (absl::StrContains(opening, "/host:") ||
                             absl::StrContains(opening, "/device:")))) {
    return absl::StrCat(
        "is an .xplane.pb file from the profiler of JAX or TensorFlow, which "
        "can't be diagnosed; ",
        kTraceWithNsight);
  }
  if (IsProtobuf(start) || path.extension() == ".pftrace" ||
      path.extension() == ".perfetto-trace") {
    return "is a protobuf, such as Perfetto writes; name the JSON trace that "
           "it was made from, or convert it with Perfetto's traceconv json";
  }
  return std::nullopt;
}

}  // namespace streamlab::analysis
