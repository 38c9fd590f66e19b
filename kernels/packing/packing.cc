#include "kernels/packing.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <numeric>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "common/base/parallel.h"
#include "common/base/status_macros.h"
#include "common/cuda/status.h"
#include "kernels/packing/format.h"

namespace streamlab {
namespace {

using packing_internal::Block;
using packing_internal::Cells;
using packing_internal::Exception;
using packing_internal::Format;
using packing_internal::kBlockValues;
using packing_internal::kCellBytes;
using packing_internal::kRows;
using packing_internal::Store;

constexpr int kExponents = 256;
constexpr int kLastCode = 15;
constexpr int kLastBase = kExponents - 1 - kLastCode;
constexpr int64_t kBlocksPerCore = kElementsPerThread / kBlockValues;

// These four keep to 16 bits, so that a vector holds as many values as it can.
uint16_t Exponent(uint16_t value) { return value >> 7 & 0xff; }

uint16_t SignAndMantissa(uint16_t value) {
  return (value >> 8 & 0x80) | (value & 0x7f);
}

uint16_t Code(uint16_t value, uint16_t base) {
  const auto code = static_cast<uint16_t>(Exponent(value) - base);
  return code <= kLastCode ? code : 0;
}

uint16_t IsException(uint16_t value, uint16_t base) {
  return static_cast<uint16_t>(Code(value, base) == 0) &
         static_cast<uint16_t>(Exponent(value) != 0);
}

std::array<int64_t, kExponents> CountExponents(
    std::span<const uint16_t> values) {
  // Neighbours often have the same exponent. With a counter each, an increment
  // doesn't wait for the one before it.
  constexpr size_t kCounters = 8;
  int64_t counters[kExponents][kCounters] = {};
  size_t i = 0;
  for (; i + kCounters <= values.size(); i += kCounters) {
    for (size_t j = 0; j < kCounters; ++j) {
      ++counters[Exponent(values[i + j])][j];
    }
  }
  for (; i < values.size(); ++i) ++counters[Exponent(values[i])][0];

  std::array<int64_t, kExponents> counts;
  for (int exponent = 0; exponent < kExponents; ++exponent) {
    counts[exponent] = std::reduce(std::begin(counters[exponent]),
                                   std::end(counters[exponent]));
  }
  return counts;
}

// Packs four whole rows, and returns the number of exceptions in them.
int PackRows(const uint16_t* __restrict values, int64_t columns, uint16_t base,
             std::byte* __restrict packed) {
  uint16_t exceptions = 0;
  for (int64_t column = 0; column < columns; ++column) {
    uint16_t bytes[kRows / 2] = {};
    uint16_t codes = 0;
    for (int row = 0; row < kRows; ++row) {
      const uint16_t value = values[row * columns + column];
      bytes[row / 2] |= SignAndMantissa(value) << (row % 2 * 8);
      codes |= Code(value, base) << (row * 4);
      exceptions += IsException(value, base);
    }
    Store(packed + column * kCellBytes, bytes[0]);
    Store(packed + (columns + column) * kCellBytes, bytes[1]);
    Store(packed + (2 * columns + column) * kCellBytes, codes);
  }
  return exceptions;
}

// The same for a block, whose last rows may be short of values.
int PackBlock(const Block& block, const uint16_t* values, uint16_t base,
              std::byte* packed) {
  values += block.first_value;
  std::vector<uint16_t> padded;
  if (const int cells = kRows * block.columns; block.count < cells) {
    padded.resize(cells);
    std::copy_n(values, block.count, padded.begin());
    values = padded.data();
  }
  return PackRows(values, block.columns, base, packed + block.offset);
}

// Writes the first `wanted` exceptions among a block's values to `list`, and
// returns whether there were that many.
bool ListExceptions(std::span<const uint16_t> values, uint16_t base,
                    int64_t wanted, std::byte* list) {
  // Most runs of this length have none, which vector instructions find out.
  constexpr size_t kRun = 128;
  for (size_t begin = 0; begin < values.size() && wanted > 0; begin += kRun) {
    const size_t end = std::min(begin + kRun, values.size());
    uint16_t found = 0;
    for (size_t i = begin; i < end; ++i) found += IsException(values[i], base);
    for (size_t i = begin; found > 0 && i < end && wanted > 0; ++i) {
      if (!IsException(values[i], base)) continue;
      Store(list, Exception{static_cast<uint16_t>(i), values[i]});
      list += sizeof(Exception);
      --found;
      --wanted;
    }
  }
  return wanted == 0;
}

Format FormatOf(const Packing& packing) {
  return {.count = packing.count, .base_exponent = packing.base_exponent};
}

absl::Status CheckPacking(const Packing& packing) {
  if (packing.exceptions >= 0 && packing.exceptions <= packing.count &&
      packing.base_exponent >= 0 && packing.base_exponent <= kLastBase) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(absl::StrCat(
      "No packing has ", packing.count, " values, ", packing.exceptions,
      " exceptions and the base exponent ", packing.base_exponent));
}

absl::Status CheckSizes(const Packing& packing, int64_t count, int64_t bytes) {
  RETURN_IF_ERROR(CheckPacking(packing));
  if (count == packing.count && bytes == packing.bytes()) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(absl::StrCat(
      "The packing is of ", packing.count, " values in ", packing.bytes(),
      " bytes, but was given ", count, " values and ", bytes, " bytes"));
}

}  // namespace

int64_t Packing::bytes() const {
  return FormatOf(*this).exception_offset(exceptions);
}

Packing ChoosePacking(std::span<const uint16_t> values) {
  std::array<std::atomic<int64_t>, kExponents> counts = {};
  ParallelFor(std::ssize(values), kElementsPerThread,
              [&](int64_t begin, int64_t end) {
                const std::array<int64_t, kExponents> piece =
                    CountExponents(values.subspan(begin, end - begin));
                for (int exponent = 0; exponent < kExponents; ++exponent) {
                  if (piece[exponent] > 0) counts[exponent] += piece[exponent];
                }
              });

  int64_t exceptions = std::ssize(values) - counts[0];
  for (int code = 1; code <= kLastCode; ++code) exceptions -= counts[code];
  Packing best = {.count = std::ssize(values), .exceptions = exceptions};
  for (int base = 1; base <= kLastBase; ++base) {
    exceptions += counts[base] - counts[base + kLastCode];
    if (exceptions < best.exceptions) {
      best.exceptions = exceptions;
      best.base_exponent = base;
    }
  }
  return best;
}

absl::Status Pack(const Packing& packing, std::span<const uint16_t> values,
                  std::span<std::byte> packed) {
  RETURN_IF_ERROR(CheckSizes(packing, std::ssize(values), std::ssize(packed)));
  const Format format = FormatOf(packing);
  const auto base = static_cast<uint16_t>(packing.base_exponent);

  // A block's exceptions follow those of all earlier blocks, so the first pass
  // counts them and the second lists them.
  std::vector<int64_t> starts(format.blocks() + 1);
  ParallelFor(format.blocks(), kBlocksPerCore, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      starts[i + 1] =
          PackBlock(format.block(i), values.data(), base, packed.data());
    }
  });
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  if (starts.back() != packing.exceptions) {
    return absl::FailedPreconditionError(absl::StrCat(
        "The values have changed since their packing was chosen: they have ",
        starts.back(), " exceptions, not ", packing.exceptions));
  }

  std::atomic<bool> changed = false;
  ParallelFor(format.blocks(), kBlocksPerCore, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const Block block = format.block(i);
      Store(packed.data() + format.end_offset(i), starts[i + 1]);
      if (!ListExceptions(values.subspan(block.first_value, block.count), base,
                          starts[i + 1] - starts[i],
                          packed.data() + format.exception_offset(starts[i]))) {
        changed = true;
      }
    }
  });
  return changed ? absl::FailedPreconditionError(
                       "The values changed while they were being packed")
                 : absl::OkStatus();
}

absl::Status Unpack(const Packing& packing, std::span<const std::byte> packed,
                    std::span<uint16_t> values) {
  RETURN_IF_ERROR(CheckSizes(packing, std::ssize(values), std::ssize(packed)));
  const Format format = FormatOf(packing);
  ParallelFor(format.blocks(), kBlocksPerCore, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      UnpackBlock(format, i, packed.data(), values.data());
    }
  });
  return absl::OkStatus();
}

absl::Status LaunchUnpack(const Packing& packing, const void* packed,
                          void* values, CUstream_st* stream) {
  RETURN_IF_ERROR(CheckPacking(packing));
  if (packing.count == 0) return absl::OkStatus();
  const auto from = reinterpret_cast<uintptr_t>(packed);
  const auto to = reinterpret_cast<uintptr_t>(values);
  if (from % alignof(Cells) != 0 || to % alignof(Cells) != 0) {
    return absl::InvalidArgumentError(
        "Unpacking on the device needs addresses that are aligned to 16 bytes");
  }
  if (from < to + packing.count * sizeof(uint16_t) &&
      to < from + packing.bytes()) {
    return absl::InvalidArgumentError(
        "The packed bytes overlap the values that they are unpacked to");
  }
  return CUDA_STATUS(LaunchUnpackKernel(
      FormatOf(packing), static_cast<const std::byte*>(packed),
      static_cast<uint16_t*>(values), stream));
}

}  // namespace streamlab
