// A conv, a linear layer or a pool, as PyTorch defines them.

#ifndef STREAMLAB_KERNELS_LAYER_H_
#define STREAMLAB_KERNELS_LAYER_H_

#include <array>
#include <compare>
#include <cstdint>

#include "common/schedule/schedule.h"

namespace streamlab {

struct TensorShape {
  constexpr int64_t count() const { return n * c * h * w; }
  auto operator<=>(const TensorShape&) const = default;

  int64_t n = 1;
  int64_t c = 1;
  int64_t h = 1;
  int64_t w = 1;
};

// Sums are float32 in all of them. kTf32 stores float32, and lets products
// round their factors to 11 bits, as PyTorch's convs do by default.
enum class Precision { kFloat32, kTf32, kFloat16, kBfloat16 };

constexpr ElementType StorageOf(Precision precision) {
  if (precision == Precision::kFloat16) return ElementType::kFloat16;
  return precision == Precision::kBfloat16 ? ElementType::kBfloat16
                                           : ElementType::kFloat32;
}

// The order in memory. Shapes are always given as N, C, H, W.
enum class Layout { kNchw, kNhwc };

struct Layer {
  using Pair = std::array<int64_t, 2>;  // Down, and across.

  // An average counts the padding, as zeros.
  enum class Op { kConv, kMaxPool, kAvgPool };

  constexpr int64_t Extent(int axis) const {
    return dilation[axis] * (kernel[axis] - 1) + 1;
  }

  // 0 if the kernel doesn't fit.
  constexpr int64_t OutSide(int axis) const {
    const int64_t slack =
        (axis == 0 ? in.h : in.w) + 2 * padding[axis] - Extent(axis);
    return slack < 0 ? 0 : slack / stride[axis] + 1;
  }

  constexpr bool is_conv() const { return op == Op::kConv; }
  constexpr TensorShape out() const {
    return {in.n, is_conv() ? out_channels : in.c, OutSide(0), OutSide(1)};
  }

  // The inputs that one output depends on.
  constexpr int64_t taps() const {
    return (is_conv() ? in.c / groups : 1) * kernel[0] * kernel[1];
  }

  // A conv's weights are [out_channels][taps]. The taps lie in the layout's
  // order: channels first, or channels last.
  constexpr int64_t weight_count() const {
    return is_conv() ? out_channels * taps() : 0;
  }

  constexpr TensorShape filter() const {
    return {out_channels, in.c / groups, kernel[0], kernel[1]};
  }

  // The output as [rows][channels][columns].
  constexpr int64_t out_columns() const {
    return layout == Layout::kNchw ? out().h * out().w : 1;
  }
  constexpr int64_t out_rows() const {
    return out().count() / out().c / out_columns();
  }

  auto operator<=>(const Layer&) const = default;

  Op op = Op::kConv;
  TensorShape in;
  Pair kernel = {1, 1};
  Pair stride = {1, 1};
  Pair padding = {0, 0};
  Precision precision = Precision::kFloat32;
  // Only of a conv.
  int64_t out_channels = 1;
  Pair dilation = {1, 1};
  int64_t groups = 1;
  bool relu = false;
  bool bias = true;
  // A 1x1 conv with no stride, padding or groups, done as a matrix product.
  bool linear = false;

  Layout layout = Layout::kNchw;  // Of the input, the weights and the output.
};

// Both work in float32 throughout. `bias` is unused if the layer has none.
void ConvReference(const Layer& layer, const float* input, const float* weights,
                   const float* bias, float* output);
void PoolReference(const Layer& layer, const float* input, float* output);

}  // namespace streamlab

#endif  // STREAMLAB_KERNELS_LAYER_H_
