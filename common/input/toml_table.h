// Reads TOML files that people type. Every error starts with "file:line: ".

#ifndef STREAMLAB_COMMON_INPUT_TOML_TABLE_H_
#define STREAMLAB_COMMON_INPUT_TOML_TABLE_H_

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace streamlab {

inline constexpr int64_t kMaxTomlBytes = 4'000'000;

class TomlTable {
 public:
  // The file's top level, in any encoding that ReadText knows.
  static absl::StatusOr<TomlTable> Read(const std::filesystem::path& path);

  bool Has(std::string_view key) const;
  std::vector<std::string> Keys() const;

  // An error if there is any other key, such as a misspelt one.
  absl::Status AllowOnly(absl::Span<const std::string_view> keys) const;

  // T is std::string, bool, int64_t, double, std::vector<int64_t> (for which
  // one number will do), TomlTable or std::vector<TomlTable>. It is an error if
  // the key holds something else, or is missing and there is no `otherwise`.
  template <typename T>
  absl::StatusOr<T> Get(std::string_view key,
                        std::optional<T> otherwise = {}) const;

  // A text with each run of white space as one space, so that it may be
  // wrapped.
  absl::StatusOr<std::string> GetLine(
      std::string_view key, std::optional<std::string> otherwise = {}) const;

  // A list of those, or just one. None if the key is missing.
  absl::StatusOr<std::vector<std::string>> GetLines(std::string_view key) const;

  // An error at the line of `key`, or of this table if it lacks that key.
  absl::Status Error(std::string_view key, std::string_view cause) const;

 private:
  struct Node;  // Keeps toml++, which is slow to compile, out of this header.

  explicit TomlTable(std::shared_ptr<const Node> node)
      : node_(std::move(node)) {}

  std::shared_ptr<const Node> node_;
};

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_INPUT_TOML_TABLE_H_
