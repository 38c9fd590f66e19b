#include "analysis/traces/json_extent.h"

#include <emmintrin.h>

#include <bit>
#include <cstdint>
#include <string_view>

namespace streamlab::analysis {
namespace {

constexpr size_t kMaskBytes = 64;
static_assert(kMaskBytes <= kElementPadding);

// Bit i of each mask stands for byte i.
struct ByteMasks {
  uint64_t quotes = 0;
  uint64_t backslashes = 0;
  uint64_t brackets = 0;
  uint64_t controls = 0;
  uint64_t after_string = 0;  // What may follow one.
};

ByteMasks FindMasks(const char* bytes) {
  ByteMasks masks;
#pragma GCC unroll 4
  for (size_t at = 0; at < kMaskBytes; at += sizeof(__m128i)) {
    const __m128i chunk =
        _mm_loadu_si128(reinterpret_cast<const __m128i*>(bytes + at));
    const auto equal = [&](__m128i from, char c) {
      return uint64_t{static_cast<uint32_t>(
                 _mm_movemask_epi8(_mm_cmpeq_epi8(from, _mm_set1_epi8(c))))}
             << at;
    };
    // This turns [ and ] into { and }, and leaves no other byte as those.
    const __m128i folded = _mm_or_si128(chunk, _mm_set1_epi8(0x20));
    const uint64_t closing = equal(folded, '}');
    const uint64_t controls =
        equal(_mm_and_si128(chunk, _mm_set1_epi8(~0x1F)), 0);
    masks.quotes |= equal(chunk, '"');
    masks.backslashes |= equal(chunk, '\\');
    masks.brackets |= equal(folded, '{') | closing;
    masks.controls |= controls;
    masks.after_string |= closing | controls | equal(chunk, ':') |
                          equal(chunk, ',') | equal(chunk, ' ');
  }
  return masks;
}

// Bit i of the result is the parity of bits 0 to i.
uint64_t PrefixParity(uint64_t bits) {
#pragma GCC unroll 6
  for (int shift = 1; shift < 64; shift *= 2) bits ^= bits << shift;
  return bits;
}

}  // namespace

// A loop over single bytes would take a quarter of a trace's time.
JsonExtent MeasureJson(std::string_view text) {
  using enum JsonExtent::Kind;
  int depth = 0;
  // What each block leaves to the next.
  uint64_t escaped = 0;
  uint64_t in_string = 0;
  uint64_t string_ends = 0;
  for (size_t at = 0; at < text.size(); at += kMaskBytes) {
    const ByteMasks masks = FindMasks(text.data() + at);
    const size_t left = text.size() - at;
    const uint64_t in_text = left < kMaskBytes ? (1ULL << left) - 1 : ~0ULL;

    uint64_t escapes = 0;
    for (uint64_t rest = masks.backslashes & ~escaped; rest != 0;) {
      const uint64_t first = rest & -rest;
      escapes |= first;
      rest &= ~(first | first << 1);
    }
    const uint64_t quotes = masks.quotes & ~(escaped | escapes << 1);
    escaped = escapes >> 63;

    in_string = PrefixParity(quotes) ^ -(in_string >> 63);
    const uint64_t ends = quotes & ~in_string;
    const uint64_t broken =
        in_text & ((masks.controls & in_string) |
                   ((ends << 1 | string_ends >> 63) & ~masks.after_string));
    string_ends = ends;

    const uint64_t before_broken = (broken & -broken) - 1;
    for (uint64_t rest = masks.brackets & ~in_string & in_text & before_broken;
         rest != 0; rest &= rest - 1) {
      const size_t place = at + std::countr_zero(rest);
      depth += text[place] == '{' || text[place] == '[' ? 1 : -1;
      if (depth == 0) return {kWhole, place + 1};
      if (depth > kMaxRecordDepth) return {kTooDeep};
    }
    if (broken != 0) return {kBroken};
  }
  return {kUnfinished};
}

}  // namespace streamlab::analysis
