#include "python/check/byte_ranges.h"

#include <cstdint>
#include <iterator>
#include <random>
#include <set>
#include <utility>
#include <vector>

#include "gtest/gtest.h"

namespace streamlab::check {
namespace {

std::set<int64_t> BytesOf(const std::vector<Range>& ranges) {
  std::set<int64_t> bytes;
  for (const Range& range : ranges) {
    const int64_t width = range.is_strided() ? range.width : range.count;
    for (int64_t i = 0; i < range.count; ++i) {
      bytes.insert(range.offset + i / width * range.pitch + i % width);
    }
  }
  return bytes;
}

TEST(ByteRanges, HoldExactlyTheBytesOfAnyStrides) {
  for (int seed = 0; seed < 1000; ++seed) {
    std::mt19937 random(seed);
    const auto below = [&](int64_t end) {
      return static_cast<int64_t>(random() % end);
    };
    const int64_t size = 1 << below(3);
    const int64_t offset = below(5);
    std::vector<int64_t> shape(below(5));
    std::vector<int64_t> strides(shape.size());
    std::set<int64_t> expected;
    for (int64_t byte = 0; byte < size; ++byte) {
      expected.insert(offset * size + byte);
    }
    for (int i = 0; i < std::ssize(shape); ++i) {
      shape[i] = below(5);
      strides[i] = below(13);
      for (const int64_t byte : std::exchange(expected, {})) {
        for (int64_t n = 0; n < shape[i]; ++n) {
          expected.insert(byte + n * strides[i] * size);
        }
      }
    }
    ASSERT_EQ(BytesOf(ByteRanges(0, {size, offset, shape, strides})), expected)
        << seed;
  }
}

TEST(ByteRanges, AreFewHoweverScatteredTheTensor) {
  const std::vector<int64_t> shape = {5000, 5000, 5000};
  const std::vector<int64_t> strides = {200'000'000, 20'000, 2};
  const std::vector<int64_t> whole = {25'000'000, 1, 5000};
  EXPECT_LE(ByteRanges(0, {4, 0, shape, strides}).size(), kMostRanges);
  EXPECT_EQ(ByteRanges(0, {4, 0, shape, whole}).size(), 1);
}

}  // namespace
}  // namespace streamlab::check
