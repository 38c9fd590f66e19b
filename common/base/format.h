// Numbers as people read them. Files for programs keep full precision instead.

#ifndef STREAMLAB_COMMON_BASE_FORMAT_H_
#define STREAMLAB_COMMON_BASE_FORMAT_H_

#include <string>
#include <string_view>

namespace streamlab {

// Three significant digits and no exponent: "0.0412", "1.00", "12,345".
std::string FormatNumber(double value);

// "8.00 ns", "41.2 us", "3.45 ms", "1.20 s".
std::string FormatMs(double milliseconds);

// Decimal units: "512 B", "960 MB".
std::string FormatBytes(double bytes);

// "1.57x".
std::string FormatRatio(double ratio);

// `text` with a space in place of each control character.
std::string OneLine(std::string_view text);

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_BASE_FORMAT_H_
