#ifndef STREAMLAB_KERNELS_KERNEL_TESTING_H_
#define STREAMLAB_KERNELS_KERNEL_TESTING_H_

#include <cstdint>
#include <vector>

#include "common/schedule/schedule.h"
#include "common/testing/support.h"
#include "kernels/kernels.h"

namespace streamlab {

// Past what a signed 32-bit index reaches. Tests of this size are named *Huge*,
// and need about 20 GB of device memory and 40 GB of host memory.
inline constexpr int64_t kHugeCount = (int64_t{1} << 31) + 1;

// A range of `count` elements, for a kernel that stands in no schedule.
inline Range Sized(int64_t count) { return {.count = count}; }

// Seeded random values for each range that `kernel` reads.
std::vector<std::vector<float>> RandomReads(const Kernel& kernel,
                                            float low = -1);

// What the kernel's reference writes, given what it reads.
std::vector<float> RunReference(const Kernel& kernel,
                                std::vector<std::vector<float>> reads);

// Whether the result moves by more than `tolerance` without the last sixteenth
// of the input, and also without the bias, which is the third read if any.
testing::AssertionResult NoticesDroppedTerms(const Kernel& kernel,
                                             double tolerance);

struct GpuTestOptions {
  double tolerance = 0;
  float low = -1;  // Inputs lie in [low, 1).
};

// Runs `kernel` on random data, into poisoned memory, and compares it with its
// reference. Poisoned guard cells surround every array: writing one fails, and
// reading one spoils the result. Unless the arrays are huge, it does so with
// all aligned, with the reads off 16-byte alignment, and with the writes off
// it. A second written range is scratch, which the reference must not touch.
testing::AssertionResult GpuMatchesReference(const Kernel& kernel,
                                             GpuTestOptions options = {});

}  // namespace streamlab

#endif  // STREAMLAB_KERNELS_KERNEL_TESTING_H_
