#include "common/base/format.h"

#include <algorithm>
#include <cmath>
#include <string>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace streamlab {
namespace {

// The least value that rounds to 1000 at three digits.
constexpr double kNextUnit = 999.5;

}  // namespace

std::string FormatNumber(double value) {
  if (value < 0) return "-" + FormatNumber(-value);
  if (value == 0) return "0";
  if (!std::isfinite(value) || value < 1e-9 || value >= 1e15) {
    return absl::StrFormat("%.3g", value);
  }
  // The factor counts the digits after rounding: 9.996 is "10.0".
  const int exponent =
      static_cast<int>(std::floor(std::log10(value * 1000 / kNextUnit)));
  std::string text = absl::StrFormat("%.*f", std::max(0, 2 - exponent), value);
  if (exponent >= 3) {
    for (int at = static_cast<int>(text.size()) - 3; at > 0; at -= 3) {
      text.insert(at, ",");
    }
  }
  return text;
}

std::string FormatMs(double milliseconds) {
  if (milliseconds > 0 && milliseconds < 1e-4) {
    return FormatNumber(milliseconds * 1e6) + " ns";
  }
  if (milliseconds >= kNextUnit) return FormatNumber(milliseconds / 1e3) + " s";
  if (milliseconds * 1e3 >= kNextUnit) {
    return FormatNumber(milliseconds) + " ms";
  }
  return FormatNumber(milliseconds * 1e3) + " us";
}

std::string FormatBytes(double bytes) {
  if (bytes < kNextUnit) return absl::StrFormat("%.0f B", bytes);
  for (const char* unit : {" kB", " MB", " GB"}) {
    bytes /= 1e3;
    if (bytes < kNextUnit) return FormatNumber(bytes) + unit;
  }
  return FormatNumber(bytes / 1e3) + " TB";
}

std::string FormatRatio(double ratio) {
  return absl::StrCat(FormatNumber(ratio), "x");
}

std::string OneLine(std::string_view text) {
  std::string line(text);
  std::ranges::replace_if(line, absl::ascii_iscntrl, ' ');
  // U+0080 to U+009F are control characters too, and terminals obey them.
  for (size_t at = 0; at + 1 < line.size(); ++at) {
    if (line[at] == '\xC2' && (line[at + 1] & 0xE0) == 0x80) {
      line[at] = line[at + 1] = ' ';
    }
  }
  return line;
}

}  // namespace streamlab
