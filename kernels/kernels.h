// The basic kernels, each bound to the ranges that it reads and writes, for
// Schedule::Launch. Each kernel's own header describes its arithmetic. A range
// of the wrong size stops the program.

#ifndef STREAMLAB_KERNELS_KERNELS_H_
#define STREAMLAB_KERNELS_KERNELS_H_

#include <algorithm>
#include <cstdint>

#include "common/schedule/schedule.h"
#include "kernels/branch_conv.h"
#include "kernels/conv2d.h"
#include "kernels/elementwise.h"
#include "kernels/fan_out.h"
#include "kernels/linear.h"
#include "kernels/max_pool.h"
#include "kernels/spin.h"

namespace streamlab {

Kernel Conv2d(const Conv2dShape& shape, Range input, Range weights, Range bias,
              Range output);
Kernel BranchConv(const BranchConvShape& shape, Range input, Range weights,
                  Range bias, Range output);
Kernel Linear(const LinearShape& shape, Range input, Range weights, Range bias,
              Range output);
Kernel MaxPool(const MaxPoolShape& shape, Range input, Range output);
Kernel LogSoftmax(int classes, Range input, Range output);
Kernel Elementwise(Step step, int repeats, Range input, Range output);
Kernel Relu(Range input, Range output);
Kernel Spin(const SpinShape& shape, Range output);

// Also writes a BlockStamp for each block. They differ from run to run, so
// `stamps` must be scratch.
Kernel StampedSpin(const SpinShape& shape, Range output, Range stamps);

// The output's size is a multiple of the input's.
Kernel FanOut(FanOutSettings settings, Range input, Range output);

// How far apart two correct float32 sums of `terms` products can be, whatever
// their order, if no product is larger than `largest`. Each is within
// terms * 2^-24 * (terms * largest) of the true sum.
constexpr double SumTolerance(int terms, double largest = 1) {
  return 2 * terms * 0x1p-24 * terms * largest;
}

// The same for products whose signs are random, as those of inputs around 0
// are. Partial sums then stay near sqrt(terms) * largest, and their roundings
// add like a random walk, to about terms * 2^-24 * largest / 7. This allows a
// hundred times that, and in a long sum still notices a few missing terms.
constexpr double RandomSumTolerance(int terms, double largest = 1) {
  return std::min(SumTolerance(terms, largest), 16 * 0x1p-24 * terms * largest);
}

// For Step::kChainRound from [0, 1). Values stay below 2, a round adds under
// two units in the last place, and each later round more than halves them.
inline constexpr double kChainTolerance = 4 * 0x1p-23;

}  // namespace streamlab

#endif  // STREAMLAB_KERNELS_KERNELS_H_
