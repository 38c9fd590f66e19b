#include <algorithm>
#include <cstdint>

#include "Eigen/Core"
#include "common/base/parallel.h"
#include "kernels/conv2d.h"

namespace streamlab {
namespace {

using Image =
    Eigen::Array<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

// The output positions, along one side, whose tap falls inside the input.
struct OutputRange {
  int first_out = 0;
  int first_in = 0;
  int count = 0;
};

OutputRange OutputRangeOf(const Conv2dShape& shape, int side, int tap) {
  const int shift = tap * shape.dilation - shape.padding;
  const auto first_at_or_past = [&](int position) {
    return std::clamp((position - shift + shape.stride - 1) / shape.stride, 0,
                      shape.OutSide(side));
  };
  const int first = first_at_or_past(0);
  return {first, first * shape.stride + shift, first_at_or_past(side) - first};
}

// Adds one input channel's share to `out`, as a shifted copy per tap.
void Accumulate(const Conv2dShape& shape, const Eigen::Map<const Image>& in,
                const float* weights, Eigen::Map<Image>& out) {
  for (int tap = 0; tap < shape.kernel * shape.kernel; ++tap) {
    const OutputRange y =
        OutputRangeOf(shape, shape.height, tap / shape.kernel);
    const OutputRange x = OutputRangeOf(shape, shape.width, tap % shape.kernel);
    if (y.count == 0 || x.count == 0) continue;
    auto target = out.block(y.first_out, x.first_out, y.count, x.count);
    if (shape.stride == 1) {  // Eigen vectorises only this form.
      target +=
          weights[tap] * in.block(y.first_in, x.first_in, y.count, x.count);
    } else {
      target +=
          weights[tap] * in(Eigen::seqN(y.first_in, y.count, shape.stride),
                            Eigen::seqN(x.first_in, x.count, shape.stride));
    }
  }
}

}  // namespace

void Conv2dReference(const Conv2dShape& shape, const float* input,
                     const float* weights, const float* bias, float* output) {
  const int64_t in_pixels = int64_t{shape.height} * shape.width;
  const int64_t out_pixels = int64_t{shape.out_height()} * shape.out_width();
  const int64_t grain =
      kElementsPerThread / (out_pixels * shape.out_channels + 1);
  ParallelFor(shape.batch, grain, [&](int64_t begin, int64_t end) {
    for (int64_t image = begin; image < end; ++image) {
      for (int64_t to = 0; to < shape.out_channels; ++to) {
        Eigen::Map<Image> out(
            output + (image * shape.out_channels + to) * out_pixels,
            shape.out_height(), shape.out_width());
        out.setConstant(bias[to]);
        for (int64_t from = 0; from < shape.in_channels; ++from) {
          Accumulate(shape,
                     {input + (image * shape.in_channels + from) * in_pixels,
                      shape.height, shape.width},
                     weights + (to * shape.in_channels + from) * shape.kernel *
                                   shape.kernel,
                     out);
        }
      }
    }
  });
}

}  // namespace streamlab
