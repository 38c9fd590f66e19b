#include "common/base/host_memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "common/base/format.h"

namespace streamlab {
namespace {

namespace fs = std::filesystem;

// The number after the word `key` in `file`, or its first word for no key.
std::optional<int64_t> ReadNumber(const fs::path& file,
                                  std::string_view key = "") {
  std::ifstream input(file);
  std::string word;
  while (word != key && input >> word) {
  }
  int64_t number = 0;
  if (input >> word && absl::SimpleAtoi(word, &number)) return number;
  return std::nullopt;
}

// Where a version of control groups keeps a group's memory figures.
struct GroupFiles {
  const char* mount;
  const char* limit;
  const char* used;
  const char* idle_cache;  // A key in memory.stat.
};

constexpr GroupFiles kVersion1 = {"cgroup/memory", "memory.limit_in_bytes",
                                  "memory.usage_in_bytes",
                                  "total_inactive_file"};
constexpr GroupFiles kVersion2 = {"cgroup", "memory.max", "memory.current",
                                  "inactive_file"};

// The tightest allowance of this process's control group and those above it.
// Inactive file cache counts as free, since it is given up on demand.
int64_t FreeInControlGroups(const fs::path& root) {
  int64_t free = std::numeric_limits<int64_t>::max();
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    // A number, the controllers, which version 2 leaves out, and the group.
    const std::vector<std::string> fields =
        absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() < 3 || (!fields[1].empty() && fields[1] != "memory")) {
      continue;
    }
    const GroupFiles& files = fields[1].empty() ? kVersion2 : kVersion1;
    fs::path group = root / "sys/fs";
    for (const fs::path& part :
         files.mount / fs::path(fields[2]).relative_path()) {
      group /= part;
      if (const std::optional<int64_t> limit =
              ReadNumber(group / files.limit)) {
        const int64_t used =
            ReadNumber(group / files.used).value_or(0) -
            ReadNumber(group / "memory.stat", files.idle_cache).value_or(0);
        free = std::min(
            free, std::max<int64_t>(0, *limit - std::max<int64_t>(0, used)));
      }
    }
  }
  return free;
}

}  // namespace

absl::StatusOr<HostBuffer> HostBuffer::Allocate(int64_t bytes) {
  const size_t size = std::max<int64_t>(bytes, 1);
  void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return OutOfMemory("host", bytes, FreeHostBytes());
  madvise(memory, size, MADV_HUGEPAGE);
  return HostBuffer(static_cast<float*>(memory), size);
}

void HostBuffer::Unmap::operator()(float* memory) const {
  munmap(memory, bytes);
}

int64_t FreeHostBytes(const fs::path& root) {
  const int64_t allowed = FreeInControlGroups(root);
  const std::optional<int64_t> kibibytes =
      ReadNumber(root / "proc/meminfo", "MemAvailable:");
  return kibibytes ? std::min(allowed, *kibibytes * 1024) : allowed;
}

int64_t OwnHostBytes() {
  return 1024 * (ReadNumber("/proc/self/status", "RssAnon:").value_or(0) +
                 ReadNumber("/proc/self/status", "RssShmem:").value_or(0));
}

absl::Status OutOfMemory(const char* kind, int64_t needed, int64_t free) {
  return absl::ResourceExhaustedError(
      absl::StrFormat("needs %d bytes (%s) of %s memory, and %d (%s) are free",
                      needed, FormatBytes(static_cast<double>(needed)), kind,
                      free, FormatBytes(static_cast<double>(free))));
}

}  // namespace streamlab
