#include "common/input/toml_table.h"

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "common/base/files.h"
#include "common/base/format.h"
#include "common/base/status_macros.h"

#define TOML_EXCEPTIONS 0
#define TOML_ENABLE_FORMATTERS 0
// Its assertions and assumptions fire on some malformed files, which the checks
// after them would refuse properly.
#undef NDEBUG
#define TOML_ASSERT(condition) static_cast<void>(0)
#include "toml++/toml.h"

namespace streamlab {
namespace {

// Dotted keys nest tables, which toml++ frees by recursion.
constexpr int kMaxDotsInLine = 200;

absl::Status ErrorAt(const std::string& file, uint64_t line,
                     std::string_view cause) {
  return absl::InvalidArgumentError(
      absl::StrCat(file, ":", std::max<uint64_t>(line, 1), ": ", cause));
}

std::string Unwrapped(std::string_view text) {
  return absl::StrJoin(
      absl::StrSplit(text, absl::ByAsciiWhitespace(), absl::SkipEmpty()), " ");
}

}  // namespace

struct TomlTable::Node {
  template <typename T>
  static constexpr const char* Wanted() {
    if (std::is_same_v<T, std::string>) return "a text in quotes";
    if (std::is_same_v<T, bool>) return "true or false";
    if (std::is_same_v<T, int64_t>) return "a whole number";
    if (std::is_same_v<T, double>) return "a number";
    if (std::is_same_v<T, std::vector<int64_t>>) return "whole numbers";
    if (std::is_same_v<T, std::vector<std::string>>) return "texts in quotes";
    return std::is_same_v<T, TomlTable> ? "a table" : "a list of tables";
  }

  template <typename T>
  std::optional<T> Convert(const toml::node& value) const {
    if constexpr (std::is_same_v<T, TomlTable>) {
      if (!value.is_table()) return std::nullopt;
      return TomlTable(std::make_shared<Node>(file, root, value.as_table()));
    } else if constexpr (std::is_same_v<T, std::vector<TomlTable>> ||
                         std::is_same_v<T, std::vector<int64_t>> ||
                         std::is_same_v<T, std::vector<std::string>>) {
      T items;
      const auto add = [&](const toml::node& item) {
        const auto converted = Convert<typename T::value_type>(item);
        if (converted) items.push_back(*converted);
        return converted.has_value();
      };
      const bool all = value.is_array() ? absl::c_all_of(*value.as_array(), add)
                                        : add(value);
      return all ? std::optional(items) : std::nullopt;
    } else if constexpr (std::is_same_v<T, double>) {
      return value.value<double>();
    } else {
      return value.value_exact<T>();
    }
  }

  std::string file;
  std::shared_ptr<const toml::table> root;  // Owns `table`.
  const toml::table* table = nullptr;
};

absl::StatusOr<TomlTable> TomlTable::Read(const std::filesystem::path& path) {
  if (std::error_code error;
      std::filesystem::file_size(path, error) > kMaxTomlBytes && !error) {
    return ErrorAt(path, 1,
                   "larger than the limit of " + FormatBytes(kMaxTomlBytes));
  }
  ASSIGN_OR_RETURN(const std::string text, ReadText(path));
  for (int number = 1;
       const std::string_view line : absl::StrSplit(text, '\n')) {
    const size_t start = line.find_first_not_of(" \t");
    if (start != std::string_view::npos && line[start] != '#' &&
        std::ranges::count(line, '.') > kMaxDotsInLine) {
      return ErrorAt(path, number,
                     absl::StrCat("over the limit of ", kMaxDotsInLine,
                                  " dots in a line"));
    }
    ++number;
  }
  toml::parse_result parsed = toml::parse(text);
  if (!parsed) {
    return ErrorAt(path, parsed.error().source().begin.line,
                   parsed.error().description());
  }
  const auto root = std::make_shared<toml::table>(std::move(parsed).table());
  return TomlTable(std::make_shared<Node>(path, root, root.get()));
}

bool TomlTable::Has(std::string_view key) const {
  return node_->table->contains(key);
}

std::vector<std::string> TomlTable::Keys() const {
  std::vector<std::string> keys;
  for (const auto& [key, value] : *node_->table) keys.emplace_back(key.str());
  return keys;
}

absl::Status TomlTable::AllowOnly(
    absl::Span<const std::string_view> keys) const {
  for (const auto& [key, value] : *node_->table) {
    if (absl::c_linear_search(keys, key.str())) continue;
    return Error(key.str(), absl::StrCat("unknown key \"", key.str(),
                                         "\"; the keys here are ",
                                         absl::StrJoin(keys, ", ")));
  }
  return absl::OkStatus();
}

template <typename T>
absl::StatusOr<T> TomlTable::Get(std::string_view key,
                                 std::optional<T> otherwise) const {
  const toml::node* value = node_->table->get(key);
  if (value == nullptr) {
    if (otherwise) return *std::move(otherwise);
    return Error(key, absl::StrCat("\"", key, "\" is missing"));
  }
  if (std::optional<T> converted = node_->Convert<T>(*value)) {
    return *std::move(converted);
  }
  return Error(key, absl::StrCat("\"", key, "\" must be ", Node::Wanted<T>()));
}

#define STREAMLAB_GET(T)                                      \
  template absl::StatusOr<T> TomlTable::Get(std::string_view, \
                                            std::optional<T>) const
STREAMLAB_GET(std::string);
STREAMLAB_GET(bool);
STREAMLAB_GET(int64_t);
STREAMLAB_GET(double);
STREAMLAB_GET(std::vector<int64_t>);
STREAMLAB_GET(TomlTable);
STREAMLAB_GET(std::vector<TomlTable>);
#undef STREAMLAB_GET

absl::StatusOr<std::string> TomlTable::GetLine(
    std::string_view key, std::optional<std::string> otherwise) const {
  ASSIGN_OR_RETURN(const std::string text, Get(key, std::move(otherwise)));
  return Unwrapped(text);
}

absl::StatusOr<std::vector<std::string>> TomlTable::GetLines(
    std::string_view key) const {
  ASSIGN_OR_RETURN(auto texts,
                   Get(key, std::optional(std::vector<std::string>())));
  std::ranges::transform(texts, texts.begin(), Unwrapped);
  return texts;
}

absl::Status TomlTable::Error(std::string_view key,
                              std::string_view cause) const {
  const toml::node* value = node_->table->get(key);
  return ErrorAt(node_->file,
                 (value != nullptr ? value : node_->table)->source().begin.line,
                 cause);
}

}  // namespace streamlab
