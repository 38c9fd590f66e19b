#include "common/schedule/values.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <mutex>

#include "Eigen/Core"
#include "absl/strings/str_format.h"
#include "common/base/parallel.h"

namespace streamlab {
namespace {

// The finaliser of SplitMix64 (Steele, Lea and Flood). Unlike absl::Hash, it is
// the same in every process.
uint64_t Mix(uint64_t bits) {
  bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB;
  return bits ^ (bits >> 31);
}

// Forwards, and widening backwards, so that nothing unread is overwritten.
template <typename Short>
void NarrowTo(float* values, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    const Short value(values[i]);
    std::memcpy(reinterpret_cast<char*>(values) + i * sizeof(value), &value,
                sizeof(value));
  }
}

template <typename Short>
void WidenFrom(float* values, int64_t count) {
  for (int64_t i = count - 1; i >= 0; --i) {
    uint16_t bits = 0;
    std::memcpy(&bits, reinterpret_cast<char*>(values) + i * sizeof(bits),
                sizeof(bits));
    values[i] = static_cast<float>(Eigen::numext::bit_cast<Short>(bits));
  }
}

}  // namespace

void FillInput(const Buffer& input, uint64_t seed, float* values) {
  constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
  uint64_t key = Mix(seed + kGoldenRatio);
  for (const unsigned char letter :
       input.series.empty() ? input.name : input.series) {
    key = Mix(key + letter);
  }
  const float low = input.low;
  const float step = (input.high - low) * 0x1p-24f;
  ParallelFor(input.count, kElementsPerThread, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const int bits =
          static_cast<int>(Mix(key + (input.first + i) * kGoldenRatio) >> 40);
      values[i] = low + step * static_cast<float>(bits);
    }
  });
  if (input.type == ElementType::kFloat32) return;
  Narrow(input.type, values, input.count);
  Widen(input.type, values, input.count);
}

void Narrow(ElementType type, float* values, int64_t count) {
  if (type == ElementType::kFloat16) NarrowTo<Eigen::half>(values, count);
  if (type == ElementType::kBfloat16) NarrowTo<Eigen::bfloat16>(values, count);
}

void Widen(ElementType type, float* values, int64_t count) {
  if (type == ElementType::kFloat16) WidenFrom<Eigen::half>(values, count);
  if (type == ElementType::kBfloat16) WidenFrom<Eigen::bfloat16>(values, count);
}

double RootMeanSquare(const float* values, int64_t count, int64_t stride) {
  if (count == 0) return 0;
  const Eigen::Map<const Eigen::ArrayXf, 0, Eigen::InnerStride<>> chosen(
      values, (count + stride - 1) / stride, Eigen::InnerStride<>(stride));
  return std::sqrt(chosen.cast<double>().square().mean());
}

void Poison(float* values, int64_t count) {
  ParallelFor(count, kElementsPerThread, [&](int64_t begin, int64_t end) {
    std::memset(values + begin, kPoisonByte, (end - begin) * sizeof(float));
  });
}

absl::Status CompareOutput(const Buffer& output, const float* actual,
                           const float* expected) {
  std::mutex mutex;
  int64_t wrong = 0;
  int64_t first_wrong = output.count;
  ParallelFor(
      output.count, kElementsPerThread, [&](int64_t begin, int64_t end) {
        int64_t count = 0;
        int64_t first = output.count;
        for (int64_t i = begin; i < end; ++i) {
          // Written so that a NaN on either side counts as wrong.
          if (std::abs(double{actual[i]} - expected[i]) <= output.tolerance ||
              ((output.first + i) % output.stride != 0 &&
               std::isfinite(actual[i]))) {
            continue;
          }
          if (count++ == 0) first = i;
        }
        const std::scoped_lock lock(mutex);
        wrong += count;
        first_wrong = std::min(first_wrong, first);
      });
  if (wrong == 0) return absl::OkStatus();
  return absl::DataLossError(absl::StrFormat(
      "wrong result: %s[%d] is %.9g, not %.9g within %.3g (%d of %d elements "
      "differ)",
      output.name, output.first + first_wrong, actual[first_wrong],
      expected[first_wrong], output.tolerance, wrong, output.count));
}

}  // namespace streamlab
