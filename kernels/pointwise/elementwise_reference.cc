#include <algorithm>
#include <bit>
#include <cstdint>

#include "Eigen/Core"
#include "common/base/parallel.h"
#include "kernels/elementwise.h"

namespace streamlab {
namespace {

// Every repeat is done on one block at a time, while it is in the L1 cache.
constexpr int64_t kBlockElements = 2048;

// Repeats of x -> ax + c are again of that form, so one pass does them all.
void Scramble(int repeats, Eigen::Map<Eigen::ArrayXf>& x) {
  uint32_t multiplier = 1;
  uint32_t increment = 0;
  for (int r = 0; r < repeats; ++r) {
    multiplier *= kScrambleMultiplier;
    increment = increment * kScrambleMultiplier + kScrambleIncrement;
  }
  x = x.unaryExpr([=](float value) {
    const auto bits = std::bit_cast<uint32_t>(value);
    return std::bit_cast<float>(
        (bits & ~kMantissaMask) |
        ((bits * multiplier + increment) & kMantissaMask));
  });
}

void Apply(Step step, int repeats, Eigen::Map<Eigen::ArrayXf> x) {
  const auto repeat = [&](const auto& expression) {
    for (int r = 0; r < repeats; ++r) x = expression;
  };
  switch (step) {
    case Step::kScale:
      return repeat(x * kChainConstant);
    case Step::kShift:
      return repeat(x + kChainConstant);
    case Step::kSqrt:
      return repeat(x.sqrt());
    case Step::kChainRound:
      return repeat((x * kChainConstant + kChainConstant).sqrt());
    case Step::kRelu:
      return repeat(x.max<Eigen::PropagateNaN>(0.0f));
    case Step::kScramble:
      return Scramble(repeats, x);
  }
}

}  // namespace

void ElementwiseReference(Step step, int repeats, const float* input,
                          float* output, int64_t count) {
  ParallelFor(count, kElementsPerThread, [&](int64_t begin, int64_t end) {
    for (int64_t start = begin; start < end; start += kBlockElements) {
      const int64_t length = std::min(kBlockElements, end - start);
      if (input != output) std::copy_n(input + start, length, output + start);
      Apply(step, repeats, {output + start, length});
    }
  });
}

}  // namespace streamlab
