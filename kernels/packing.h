// A lossless codec that packs bfloat16 values into 12 bits each. A value's sign
// and mantissa take a byte, and a code of four bits stands for its exponent.
// The values whose exponents have no code are exceptions, which are listed
// apart. Every bit pattern comes back as it was. packing/format.h has the
// layout.

#ifndef STREAMLAB_KERNELS_PACKING_H_
#define STREAMLAB_KERNELS_PACKING_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "absl/status/status.h"

struct CUstream_st;

namespace streamlab {

// How one array is packed. It stays on the host beside the packed bytes, so a
// launch reads nothing back from the device.
struct Packing {
  int64_t count = 0;
  int64_t exceptions = 0;
  // Code 0 stands for the exponent 0, which zeros and denormals have. A code c
  // from 1 to 15 stands for `base_exponent` + c. The base is from 0 to 240.
  int base_exponent = 0;

  // The packed size. An exception adds four bytes, so packing saves nothing
  // once about an eighth of the values are exceptions.
  int64_t bytes() const;

  bool operator==(const Packing&) const = default;
};

// The packing of `values` with the fewest exceptions. This and the next two use
// every core for a large array.
Packing ChoosePacking(std::span<const uint16_t> values);

// Writes all of `packed`, which is `packing.bytes()` long and may have any
// alignment. It fails if a size is wrong, or if `values` has changed so that
// `packing` no longer fits it, and never writes outside `packed`.
absl::Status Pack(const Packing& packing, std::span<const uint16_t> values,
                  std::span<std::byte> packed);

// Restores the values from what Pack wrote. It fails if a size is wrong.
absl::Status Unpack(const Packing& packing, std::span<const std::byte> packed,
                    std::span<uint16_t> values);

// Does the same on the current device, with one kernel. Both addresses are
// aligned to 16 bytes and the two ranges don't overlap, or else it fails.
// Nothing is written past the last value.
absl::Status LaunchUnpack(const Packing& packing, const void* packed,
                          void* values, CUstream_st* stream);

// Scalar references, which share no logic with the functions above.
Packing ChoosePackingReference(std::span<const uint16_t> values);
std::vector<std::byte> PackReference(const Packing& packing,
                                     std::span<const uint16_t> values);
std::vector<uint16_t> UnpackReference(const Packing& packing,
                                      std::span<const std::byte> packed);

}  // namespace streamlab

#endif  // STREAMLAB_KERNELS_PACKING_H_
