#include "common/base/short_paths.h"

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"

namespace streamlab {
namespace {

bool IsInFileName(char c) {
  const auto byte = static_cast<unsigned char>(c);
  return byte >= 0x80 || absl::ascii_isalnum(byte) ||
         absl::StrContains("._-@+", c);
}

// This user's home folder, as $HOME spells it and with its links resolved.
std::vector<std::string> OwnHomeFolders() {
  const char* variable = std::getenv("HOME");
  const std::string_view home =
      absl::StripSuffix(variable == nullptr ? "" : variable, "/");
  if (!absl::StartsWith(home, "/")) return {};
  std::error_code error;
  const std::string resolved = std::filesystem::canonical(home, error);
  if (error || resolved == "/") return {std::string(home)};
  return {std::string(home), resolved};
}

// The length of the home folder that `path` starts with, or 0.
size_t HomeFolderLength(std::string_view path,
                        const std::vector<std::string>& whole_folders) {
  for (const std::string& folder : whole_folders) {
    if (path.starts_with(folder) &&
        (path.size() == folder.size() || !IsInFileName(path[folder.size()]))) {
      return folder.size();
    }
  }
  std::string_view rest = path;
  const bool windows = rest.size() > 2 && rest[1] == ':';
  if (windows) rest.remove_prefix(2);
  for (const char* parent : {"/home/", "/Users/", "\\Users\\"}) {
    if (!absl::ConsumePrefix(&rest, parent)) continue;
    const auto in_name = [&](char c) {
      return IsInFileName(c) || (windows && c == ' ');
    };
    const auto length = static_cast<size_t>(
        std::ranges::find_if_not(rest, in_name) - rest.begin());
    return length == 0 ? 0 : path.size() - rest.size() + length;
  }
  return 0;
}

// The length of the folders before the "site-packages" of the absolute path
// that `text` starts with, or 0. Debian calls that folder "dist-packages".
size_t EnvironmentLength(std::string_view text) {
  if (!text.starts_with('/') || text.starts_with("//")) return 0;
  const auto in_path = [](char c) {
    return IsInFileName(c) || absl::StrContains("/ ()[]", c);
  };
  std::string_view path(text.begin(), std::ranges::find_if_not(text, in_path));
  for (const char* start_of_another : {" /", "(/", "[/"}) {
    path = path.substr(0, path.find(start_of_another));
  }
  const size_t at =
      std::min(path.find("/site-packages/"), path.find("/dist-packages/"));
  return at == std::string_view::npos ? 0 : at + 1;
}

}  // namespace

std::string ShortenPaths(std::string_view text) {
  std::vector<std::string> whole_folders = OwnHomeFolders();
  whole_folders.emplace_back("/root");
  std::string shortened;
  for (size_t at = 0; at < text.size();) {
    const bool starts_path =
        at == 0 || !(IsInFileName(text[at - 1]) || text[at - 1] == '~');
    const std::string_view path = starts_path ? text.substr(at) : "";
    if (const size_t environment = EnvironmentLength(path)) {
      at += environment;
    } else if (const size_t home = HomeFolderLength(path, whole_folders)) {
      shortened += '~';
      at += home;
    } else {
      shortened += text[at++];
    }
  }
  return shortened;
}

}  // namespace streamlab
