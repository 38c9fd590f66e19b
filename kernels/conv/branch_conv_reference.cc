#include <cstdint>

#include "common/base/parallel.h"
#include "kernels/branch_conv.h"
#include "kernels/conv2d.h"

namespace streamlab {

void BranchConvReference(const BranchConvShape& shape, const float* input,
                         const float* weights, const float* bias,
                         float* output) {
  const int64_t pixels = int64_t{shape.height} * shape.width;
  const int64_t planes = shape.batch * shape.channels;
  ParallelFor(shape.branches * planes, kElementsPerThread / (pixels + 1),
              [&](int64_t begin, int64_t end) {
                for (int64_t i = begin; i < end; ++i) {
                  Conv2dShape plane =
                      shape.Branch(static_cast<int>(i / planes));
                  plane.batch = 1;
                  const int64_t filter =
                      i / planes * shape.channels + i % shape.channels;
                  Conv2dReference(plane, input + i % planes * pixels,
                                  weights + filter * shape.taps(),
                                  bias + filter, output + i * pixels);
                }
              });
}

}  // namespace streamlab
