// Finds where a JSON object or list ends, without parsing it.

#ifndef STREAMLAB_ANALYSIS_TRACES_JSON_EXTENT_H_
#define STREAMLAB_ANALYSIS_TRACES_JSON_EXTENT_H_

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace streamlab::analysis {

inline constexpr int kMaxRecordDepth = 64;

// This many bytes past the end of a text may be read.
inline constexpr size_t kElementPadding = 64;

struct JsonExtent {
  enum class Kind : uint8_t { kWhole, kUnfinished, kBroken, kTooDeep };

  Kind kind;
  size_t size = 0;
};

// `text` starts with a bracket. It is broken if a string holds a control
// character, or is followed by something other than a blank or a separator. So
// a stray quote is found near where it is.
JsonExtent MeasureJson(std::string_view text);

}  // namespace streamlab::analysis

#endif  // STREAMLAB_ANALYSIS_TRACES_JSON_EXTENT_H_
