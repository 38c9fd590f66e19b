#include "python/check/byte_ranges.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace streamlab::check {
namespace {

struct Dimension {
  int64_t stride;  // It is counted in bytes.
  int64_t size;
};

// Returns the dimensions that reach other bytes, from the smallest stride. Two
// that continue each other become one.
std::vector<Dimension> DistinctDimensions(const TensorLayout& layout) {
  std::vector<Dimension> sorted;
  for (size_t i = 0; i < layout.shape.size(); ++i) {
    if (layout.shape[i] == 1 || layout.strides[i] == 0) continue;
    sorted.push_back(
        {layout.strides[i] * layout.element_bytes, layout.shape[i]});
  }
  std::ranges::sort(sorted, {}, &Dimension::stride);
  std::vector<Dimension> joined;
  for (const Dimension& next : sorted) {
    if (!joined.empty() &&
        joined.back().stride * joined.back().size == next.stride) {
      joined.back().size *= next.size;
    } else {
      joined.push_back(next);
    }
  }
  return joined;
}

// Returns how many ranges are needed, if the largest dimension gives the rows.
int64_t RangeCount(std::span<const Dimension> dimensions) {
  int64_t product = 1;
  for (const Dimension& dimension : dimensions) product *= dimension.size;
  return product / std::ranges::max(dimensions, {}, &Dimension::size).size;
}

}  // namespace

std::vector<Range> ByteRanges(int buffer, const TensorLayout& layout) {
  if (std::ranges::count(layout.shape, 0) > 0) return {};
  const std::vector<Dimension> dimensions = DistinctDimensions(layout);
  std::span<const Dimension> outer = dimensions;
  int64_t width = layout.element_bytes;
  while (!outer.empty() &&
         (outer[0].stride <= width || RangeCount(outer) > kMostRanges)) {
    width += (outer[0].size - 1) * outer[0].stride;
    outer = outer.subspan(1);
  }
  std::vector<Range> ranges = {{.buffer = buffer,
                                .offset = layout.offset * layout.element_bytes,
                                .count = width}};
  if (outer.empty()) return ranges;
  const Dimension& rows =
      *std::ranges::max_element(outer, {}, &Dimension::size);
  ranges[0].count *= rows.size;
  ranges[0].width = width;
  ranges[0].pitch = rows.stride;
  for (const Dimension& dimension : outer) {
    if (&dimension == &rows) continue;
    const size_t each = ranges.size();
    for (size_t i = each; i < each * dimension.size; ++i) {
      Range next = ranges[i - each];
      next.offset += dimension.stride;
      ranges.push_back(next);
    }
  }
  return ranges;
}

}  // namespace streamlab::check
