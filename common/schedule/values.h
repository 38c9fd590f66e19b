// The values that go into buffers, and the comparison of those that come out.

#ifndef STREAMLAB_COMMON_SCHEDULE_VALUES_H_
#define STREAMLAB_COMMON_SCHEDULE_VALUES_H_

#include <cstdint>

#include "absl/status/status.h"
#include "common/schedule/schedule.h"

namespace streamlab {

// Memory filled with this byte reads as NaN.
inline constexpr int kPoisonByte = 0xFF;

// Writes the values of `input`. Each is a hash of its position, so a chunk that
// is swapped or stale differs from the right one almost everywhere.
void FillInput(const Buffer& input, uint64_t seed, float* values);

// In place: from `count` floats to as many elements of `type`, and back.
void Narrow(ElementType type, float* values, int64_t count);
void Widen(ElementType type, float* values, int64_t count);

// Of every `stride`-th of `count` values.
double RootMeanSquare(const float* values, int64_t count, int64_t stride = 1);

void Poison(float* values, int64_t count);

// Compares the `output.count` elements at `actual` with those at `expected`,
// within the output's tolerance. NaN and infinity never pass.
absl::Status CompareOutput(const Buffer& output, const float* actual,
                           const float* expected);

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_SCHEDULE_VALUES_H_
