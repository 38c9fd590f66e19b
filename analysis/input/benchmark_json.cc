#include "analysis/input/benchmark_json.h"

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/base/status_macros.h"

namespace streamlab::analysis {
namespace {

// Old versions wrote a member on each line, and copied strings as they were.
std::string EscapeStrings(std::string_view text) {
  constexpr std::string_view kOpening = "\": \"";
  std::string repaired;
  for (const std::string_view line : absl::StrSplit(text, '\n')) {
    const std::string_view member =
        absl::StripSuffix(absl::StripTrailingAsciiWhitespace(line), ",");
    const size_t opening = member.find(kOpening);
    const size_t start = opening + kOpening.size();
    if (opening == std::string_view::npos || start >= member.size() ||
        !member.ends_with('"') || ParseJson(member.substr(start - 1)).ok()) {
      absl::StrAppend(&repaired, line, "\n");
      continue;
    }
    absl::StrAppend(
        &repaired, line.substr(0, start),
        absl::StrReplaceAll(member.substr(start, member.size() - 1 - start),
                            {{"\\", "\\\\"}, {"\"", "\\\""}}),
        line.substr(member.size() - 1), "\n");
  }
  repaired.pop_back();
  return repaired;
}

// The length of the string, or the word or number, that `text` starts with.
size_t TokenLength(std::string_view text) {
  size_t end = 1;
  if (text[0] == '"') {
    while (end < text.size() && text[end] != '"') {
      end += text[end] == '\\' ? 2 : 1;
    }
    return std::min(end + 1, text.size());
  }
  if (text[0] != '-' && !absl::ascii_isalnum(text[0])) return 1;
  while (end < text.size() && absl::ascii_isalnum(text[end])) ++end;
  return end;
}

bool IsNotFinite(std::string_view token) {
  absl::ConsumePrefix(&token, "-");
  return absl::EqualsIgnoreCase(token, "nan") ||
         absl::EqualsIgnoreCase(token, "inf") ||
         absl::EqualsIgnoreCase(token, "infinity");
}

absl::StatusOr<BenchmarkJson> Parse(std::string_view text) {
  BenchmarkJson parsed;
  std::string strict;
  std::string_view section;  // The last string at the top level.
  int line = 1;
  int depth = 0;
  size_t whole_rows = 0;  // How much of `strict` ends with a whole row.
  int whole_rows_line = 0;
  while (!text.empty() && depth <= kMaxJsonDepth) {
    const std::string_view token = text.substr(0, TokenLength(text));
    text.remove_prefix(token.size());
    strict += IsNotFinite(token) ? "null" : token;
    const char c = token[0];
    if (c == '\n') ++line;
    if (c == '"' && depth == 1) section = token;
    if (c == '}' || c == ']') --depth;
    if (depth == 2 && section == "\"benchmarks\"") {
      if (c == '{') parsed.row_lines.push_back(line);
      if (c == '}') {
        whole_rows = strict.size();
        whole_rows_line = line;
      }
    }
    if (c == '{' || c == '[') ++depth;
  }
  absl::StatusOr<Json> json = ParseJson(strict, 1, DuplicateKeys::kLastWins);
  if (absl::IsOutOfRange(json.status()) && whole_rows > 0) {
    json = ParseJson(strict.substr(0, whole_rows) + "]}", 1,
                     DuplicateKeys::kLastWins);
    parsed.cut_line = whole_rows_line;
  }
  ASSIGN_OR_RETURN(parsed.json, std::move(json));
  return parsed;
}

}  // namespace

absl::StatusOr<BenchmarkJson> ParseBenchmarkJson(std::string_view text) {
  absl::StatusOr<BenchmarkJson> parsed = Parse(text);
  if (parsed.ok()) return parsed;
  absl::StatusOr<BenchmarkJson> repaired = Parse(EscapeStrings(text));
  return repaired.ok() ? std::move(repaired) : std::move(parsed);
}

}  // namespace streamlab::analysis
