#include "analysis/formats/escape.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <string>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "common/base/format.h"

namespace streamlab::analysis {
namespace {

constexpr size_t kMaxPlainName = 80;

bool IsPlain(char c) { return absl::ascii_isalnum(c) || c == '_' || c == '-'; }

// Removes the first character of `text`, and returns its code point.
uint32_t TakeCodePoint(std::string_view& text) {
  const auto first = static_cast<unsigned char>(text[0]);
  const int ones = std::countl_one(first);
  const size_t length = std::clamp<size_t>(ones, 1, text.size());
  uint32_t code = first & (0x7F >> ones);
  for (size_t i = 1; i < length; ++i) code = code << 6 | (text[i] & 0x3F);
  text.remove_prefix(length);
  return code;
}

std::string LatexAscii(char c) {
  if (absl::StrContains("#$%&_{}", c)) return {'\\', c};
  // After a row's "\\" these would be taken for its arguments.
  if (absl::StrContains("[]*", c)) return {'{', c, '}'};
  switch (c) {
    case '\\':
      return "\\textbackslash{}";
    case '^':
      return "\\textasciicircum{}";
    case '~':
      return "\\textasciitilde{}";
    case '<':
      return "\\textless{}";
    case '>':
      return "\\textgreater{}";
    case '|':
      return "\\textbar{}";
    case '"':
      return "\\texttt{\\char34}";
    case '`':
      return "{}`";
    default:
      return {c};
  }
}

std::string PlainName(std::string_view name) {
  if (IsPlainName(name)) return std::string(name);
  uint64_t hash = 0xcbf29ce484222325;  // FNV-1a.
  for (const unsigned char byte : name) hash = (hash ^ byte) * 0x100000001b3;
  std::string plain(name.substr(0, kMaxPlainName));
  std::ranges::replace_if(
      plain, [](char c) { return !IsPlain(c) || c == '-'; }, '_');
  return absl::StrFormat("%s-%016x", plain, hash);
}

}  // namespace

std::string EscapeHtml(std::string_view text) {
  return absl::StrReplaceAll(OneLine(text), {{"&", "&amp;"},
                                             {"<", "&lt;"},
                                             {">", "&gt;"},
                                             {"\"", "&quot;"},
                                             {"'", "&#39;"}});
}

std::string EscapeMarkdown(std::string_view text) {
  const std::string line = OneLine(absl::StripAsciiWhitespace(text));
  const auto at = [&](size_t i) { return i < line.size() ? line[i] : ' '; };
  const size_t digits = line.find_first_not_of("0123456789");
  std::string escaped;
  for (size_t i = 0; i < line.size(); ++i) {
    const char c = line[i];
    const bool in_word = i > 0 && absl::ascii_isalnum(at(i - 1)) &&
                         absl::ascii_isalnum(at(i + 1));
    const bool starts_list = i == digits &&
                             absl::StrContains(i == 0 ? "-+" : ".)", c) &&
                             !absl::ascii_isalnum(at(i + 1));
    const bool starts_link = c == ':' && at(i + 1) == '/';
    if (absl::StrContains("<>&", c)) {
      escaped += EscapeHtml(std::string(1, c));
      continue;
    }
    if (absl::StrContains("\\`*[]|#~$", c) || (c == '_' && !in_word) ||
        starts_list || starts_link) {
      escaped += '\\';
    }
    escaped += c;
  }
  return escaped;
}

std::string EscapeLatex(std::string_view text) {
  const std::string line = OneLine(text);
  std::string escaped;
  for (std::string_view rest = line; !rest.empty();) {
    const std::string_view before = rest;
    const uint32_t code = TakeCodePoint(rest);
    const bool eth_or_thorn = (code | 0x20) == 0xF0 || (code | 0x20) == 0xFE;
    if (code < 0x80) {
      escaped += LatexAscii(static_cast<char>(code));
      if (code == '-' && rest.starts_with('-')) escaped += "{}";
    } else if (code == U'–') {
      escaped += "--";
    } else if (code == U'µ' || code == U'μ') {
      escaped += "$\\mu$";
    } else if (code >= 0xC0 && code <= 0xFF && !eth_or_thorn) {
      escaped += before.substr(0, before.size() - rest.size());
    } else {
      absl::StrAppendFormat(&escaped, "U+%04X", code);
    }
  }
  return escaped;
}

std::string EscapeCsv(std::string_view text) {
  std::string field = OneLine(text);
  const std::string_view visible = absl::StripLeadingAsciiWhitespace(field);
  if (!visible.empty() && absl::StrContains("=+-@", visible[0])) {
    field.insert(0, "'");
  }
  if (field.find_first_of(",;\"") == std::string::npos) return field;
  return absl::StrCat("\"", absl::StrReplaceAll(field, {{"\"", "\"\""}}), "\"");
}

bool IsPlainName(std::string_view name) {
  return !name.empty() && name[0] != '-' && name.size() <= kMaxPlainName &&
         std::ranges::all_of(name, IsPlain);
}

std::string FileStem(std::string_view experiment, std::string_view study) {
  return absl::StrCat(PlainName(experiment), ".", PlainName(study));
}

}  // namespace streamlab::analysis
