// The codec one value and one byte at a time, from the description at the top
// of format.h and with none of its code.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "kernels/packing.h"

namespace streamlab {
namespace {

int ExponentOf(int value) { return value / 128 % 256; }

bool HasCode(int exponent, int base) {
  return exponent == 0 || (exponent > base && exponent <= base + 15);
}

// Where one value's 12 bits are.
struct Place {
  int64_t sign_and_mantissa;
  int64_t code;
  int code_shift;
};

Place PlaceOf(int64_t index, int64_t count) {
  const int64_t block = index / 8192;
  const int64_t held = std::min<int64_t>(8192, count - block * 8192);
  const int64_t columns = (held + 31) / 32 * 8;
  const int64_t row = index % 8192 / columns;
  const int64_t cell = block * 12'288 + index % 8192 % columns * 2;
  return {.sign_and_mantissa = cell + row / 2 * columns * 2 + row % 2,
          .code = cell + columns * 4 + row / 2,
          .code_shift = row % 2 == 0 ? 0 : 4};
}

int64_t BytesOfRows(int64_t count) { return (count + 31) / 32 * 48; }

void Append(int64_t number, int bytes, std::vector<std::byte>& packed) {
  for (int i = 0; i < bytes; ++i, number /= 256) {
    packed.push_back(static_cast<std::byte>(number % 256));
  }
}

int64_t Read(std::span<const std::byte> packed, int64_t offset, int bytes) {
  int64_t number = 0;
  for (int i = bytes - 1; i >= 0; --i) {
    number = number * 256 + std::to_integer<int>(packed[offset + i]);
  }
  return number;
}

}  // namespace

Packing ChoosePackingReference(std::span<const uint16_t> values) {
  std::vector<int64_t> counts(256);
  for (const uint16_t value : values) ++counts[ExponentOf(value)];
  std::vector<Packing> all;
  for (int base = 0; base <= 240; ++base) {
    all.push_back({.count = std::ssize(values), .base_exponent = base});
    for (int exponent = 0; exponent < 256; ++exponent) {
      if (!HasCode(exponent, base)) all.back().exceptions += counts[exponent];
    }
  }
  return std::ranges::min(all, {}, &Packing::exceptions);
}

std::vector<std::byte> PackReference(const Packing& packing,
                                     std::span<const uint16_t> values) {
  std::vector<std::byte> packed(BytesOfRows(packing.count));
  std::vector<int64_t> exceptions;
  for (int64_t i = 0; i < packing.count; ++i) {
    const Place place = PlaceOf(i, packing.count);
    const int exponent = ExponentOf(values[i]);
    packed[place.sign_and_mantissa] =
        static_cast<std::byte>(values[i] / 32'768 * 128 + values[i] % 128);
    if (!HasCode(exponent, packing.base_exponent)) {
      exceptions.push_back(i);
    } else if (exponent != 0) {
      packed[place.code] |=
          static_cast<std::byte>(exponent - packing.base_exponent)
          << place.code_shift;
    }
    if (i % 8192 == 8191 || i == packing.count - 1) {
      Append(std::ssize(exceptions), 8, packed);
    }
  }
  for (const int64_t i : exceptions) {
    Append(i % 8192, 2, packed);
    Append(values[i], 2, packed);
  }
  return packed;
}

std::vector<uint16_t> UnpackReference(const Packing& packing,
                                      std::span<const std::byte> packed) {
  std::vector<uint16_t> values(packing.count);
  for (int64_t i = 0; i < packing.count; ++i) {
    const Place place = PlaceOf(i, packing.count);
    const int64_t byte = Read(packed, place.sign_and_mantissa, 1);
    const int64_t code = (Read(packed, place.code, 1) >> place.code_shift) % 16;
    const int64_t exponent = code == 0 ? 0 : packing.base_exponent + code;
    values[i] = static_cast<uint16_t>(byte / 128 * 32'768 + exponent * 128 +
                                      byte % 128);
  }
  const int64_t ends = BytesOfRows(packing.count);
  const int64_t list = ends + (packing.count + 8191) / 8192 * 8;
  int64_t block = 0;
  for (int64_t i = 0; i < packing.exceptions; ++i) {
    while (Read(packed, ends + block * 8, 8) <= i) ++block;
    values[block * 8192 + Read(packed, list + i * 4, 2)] =
        static_cast<uint16_t>(Read(packed, list + i * 4 + 2, 2));
  }
  return values;
}

}  // namespace streamlab
