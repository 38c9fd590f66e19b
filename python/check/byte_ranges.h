#ifndef STREAMLAB_PYTHON_CHECK_BYTE_RANGES_H_
#define STREAMLAB_PYTHON_CHECK_BYTE_RANGES_H_

#include <cstdint>
#include <span>
#include <vector>

#include "common/schedule/range.h"

namespace streamlab::check {

// A tensor's elements within its buffer. The offset and the strides count
// elements, and no stride is negative.
struct TensorLayout {
  int64_t element_bytes = 1;
  int64_t offset = 0;
  std::span<const int64_t> shape;
  std::span<const int64_t> strides;
};

inline constexpr int64_t kMostRanges = 4096;

// Returns ranges that hold exactly the tensor's bytes. If that would take more
// than kMostRanges, they also hold the smallest gaps between its elements.
std::vector<Range> ByteRanges(int buffer, const TensorLayout& layout);

}  // namespace streamlab::check

#endif  // STREAMLAB_PYTHON_CHECK_BYTE_RANGES_H_
