#include "common/testing/support.h"

#include <filesystem>
#include <string>
#include <string_view>

#include "common/base/files.h"

namespace streamlab {

std::filesystem::path ScratchDirectory::Write(std::string_view name,
                                              std::string_view bytes) const {
  std::filesystem::path file = path() / name;
  EXPECT_OK(MakeDirectories(file.parent_path()));
  EXPECT_OK(WriteFile(file, bytes));
  return file;
}

std::string ScratchDirectory::Read(std::string_view name) const {
  const absl::StatusOr<std::string> bytes = ReadFile(path() / name);
  EXPECT_OK(bytes);
  return bytes.value_or("");
}

}  // namespace streamlab
