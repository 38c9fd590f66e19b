// The layout of packed values, and the code that reads it. The kernel and the
// host's Unpack both run this code, so tests without a GPU cover its indices.
//
// The values are cut into blocks of 8,192, and a block is four rows of equal
// length, one after the other. The last block's rows are as short as a multiple
// of 8 allows, and zeros fill them. The packed bytes are, in little-endian
// order:
//
// 1. For each block, three rows of 16-bit cells, each as long as a row of
//    values. A column's first cell has the sign and mantissa of rows 0 and 1, a
//    byte each, and its second those of rows 2 and 3. Its third has the four
//    codes. Earlier rows take the lower bits. An exception has the code 0.
// 2. For each block, the number of exceptions up to its end, in 64 bits.
// 3. The exceptions, in the order of their values.
//
// No bit leaves its column. So the host's loops vectorise without shuffles, and
// each of a warp's loads and stores covers 512 bytes in a row.

#ifndef STREAMLAB_KERNELS_PACKING_FORMAT_H_
#define STREAMLAB_KERNELS_PACKING_FORMAT_H_

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>
#include <cstring>

namespace streamlab::packing_internal {

inline constexpr int kRows = 4;
inline constexpr int kPackedRows = 3;
inline constexpr int kCellBytes = 2;
inline constexpr int kThreadColumns = 8;
inline constexpr int kThreads = 256;
inline constexpr int kBlockValues = kRows * kThreadColumns * kThreads;

// One thread's cells of one row, two in each word.
struct alignas(16) Cells {
  uint32_t words[kThreadColumns / 2];
};

struct alignas(4) Exception {
  uint16_t position;  // In its block.
  uint16_t value;
};

// Indices into the list of exceptions.
struct ExceptionRange {
  int64_t begin;
  int64_t end;
};

struct Block {
  int64_t first_value;
  int count;
  int columns;
  int64_t offset;  // Of its first packed row, in bytes.
};

// Where everything is in an array of `count` packed values.
struct Format {
  int64_t count;
  int base_exponent;

  __host__ __device__ int64_t blocks() const {
    return (count + kBlockValues - 1) / kBlockValues;
  }

  __host__ __device__ Block block(int64_t index) const {
    const int64_t first = index * kBlockValues;
    const int64_t left = count - first;
    const int held =
        left < kBlockValues ? static_cast<int>(left) : kBlockValues;
    return {first, held, static_cast<int>(Columns(held)),
            index * (kBlockValues / kRows) * kPackedRows * kCellBytes};
  }

  // Where the number of exceptions up to the end of a block is, in bytes.
  __host__ __device__ int64_t end_offset(int64_t block_index) const {
    return Columns(count) * kPackedRows * kCellBytes +
           block_index * int64_t{sizeof(int64_t)};
  }

  __host__ __device__ int64_t exception_offset(int64_t index) const {
    return end_offset(blocks()) + index * int64_t{sizeof(Exception)};
  }

  __host__ __device__ static int64_t Columns(int64_t values) {
    constexpr int kThreadValues = kRows * kThreadColumns;
    return (values + kThreadValues - 1) / kThreadValues * kThreadColumns;
  }
};

// An address on the device is aligned for T. One on the host needn't be.
template <typename T>
__host__ __device__ inline T Load(const void* address) {
#ifdef __CUDA_ARCH__
  return *static_cast<const T*>(address);
#else
  T value;
  std::memcpy(&value, address, sizeof(T));
  return value;
#endif
}

template <typename T>
__host__ __device__ inline void Store(void* address, const T& value) {
#ifdef __CUDA_ARCH__
  *static_cast<T*>(address) = value;
#else
  std::memcpy(address, &value, sizeof(T));
#endif
}

// Makes a value from each 16-bit half of the arguments. The half's lowest byte
// in `bytes` is the sign and mantissa, and its lowest four bits in `codes` are
// the code. Both halves of `bases` are the base exponent.
__host__ __device__ inline uint32_t DecodePair(uint32_t bytes, uint32_t codes,
                                               uint32_t bases) {
  codes &= 0x000f000f;
  // Adding 15 carries into bit 4 unless the code is 0.
  const uint32_t carries = (codes + 0x000f000f) & 0x00100010;
  const uint32_t exponents =
      codes + (bases & ((carries << 4) - (carries >> 4)));
  return (bytes & 0x00800080) << 8 | exponents << 7 | (bytes & 0x007f007f);
}

// Writes one thread's columns of a block. Exceptions get the exponent 0.
__host__ __device__ inline void UnpackColumns(const Format& format,
                                              const Block& block, int thread,
                                              const std::byte* packed,
                                              uint16_t* values) {
  const int column = thread * kThreadColumns;
  if (column >= block.columns) return;
  const std::byte* cell = packed + block.offset + int64_t{column} * kCellBytes;
  const int64_t row_bytes = int64_t{block.columns} * kCellBytes;
  const Cells bytes[] = {Load<Cells>(cell), Load<Cells>(cell + row_bytes)};
  const auto codes = Load<Cells>(cell + 2 * row_bytes);
  const uint32_t bases = format.base_exponent * 0x00010001U;

  for (int row = 0; row < kRows; ++row) {
    Cells result;
    for (int word = 0; word < kThreadColumns / 2; ++word) {
      result.words[word] =
          DecodePair(bytes[row / 2].words[word] >> (row % 2 * 8),
                     codes.words[word] >> (row * 4), bases);
    }
    const int position = row * block.columns + column;
    const int left = block.count - position;
    if (left >= kThreadColumns) {
      Store(values + block.first_value + position, result);
      continue;
    }
    // The bound is constant so that the loop unrolls, and `result` stays in
    // registers.
    for (int i = 0; i < kThreadColumns; ++i) {
      if (i >= left) continue;
      values[block.first_value + position + i] =
          static_cast<uint16_t>(result.words[i / 2] >> (i % 2 * 16));
    }
  }
}

__host__ __device__ inline ExceptionRange ExceptionsOf(
    const Format& format, int64_t block_index, const std::byte* packed) {
  return {block_index == 0
              ? 0
              : Load<int64_t>(packed + format.end_offset(block_index - 1)),
          Load<int64_t>(packed + format.end_offset(block_index))};
}

// Writes one thread's share of a block's exceptions. They may lie in any
// column, so every thread's UnpackColumns has to come first.
__host__ __device__ inline void PatchExceptions(
    const Format& format, const Block& block, ExceptionRange range, int thread,
    const std::byte* packed, uint16_t* values) {
  for (int64_t i = range.begin + thread; i < range.end; i += kThreads) {
    const auto exception = Load<Exception>(packed + format.exception_offset(i));
    values[block.first_value + exception.position] = exception.value;
  }
}

// Does on the host what one block of the kernel does, a thread at a time.
inline void UnpackBlock(Format format, int64_t index, const std::byte* packed,
                        uint16_t* values) {
  const Block block = format.block(index);
  const ExceptionRange range = ExceptionsOf(format, index, packed);
  for (int thread = 0; thread < kThreads; ++thread) {
    UnpackColumns(format, block, thread, packed, values);
  }
  for (int thread = 0; thread < kThreads; ++thread) {
    PatchExceptions(format, block, range, thread, packed, values);
  }
}

// The count is above 0, and both addresses are aligned for Cells.
cudaError_t LaunchUnpackKernel(Format format, const std::byte* packed,
                               uint16_t* values, cudaStream_t stream);

}  // namespace streamlab::packing_internal

#endif  // STREAMLAB_KERNELS_PACKING_FORMAT_H_
