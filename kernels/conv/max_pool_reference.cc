#include <cstdint>

#include "Eigen/Core"
#include "kernels/max_pool.h"

namespace streamlab {

void MaxPoolReference(const MaxPoolShape& shape, const float* input,
                      float* output) {
  const int out_width = shape.out_width();
  Eigen::ArrayXf columns(shape.width);
  for (int64_t plane = 0; plane < shape.planes; ++plane) {
    // Eigen's arrays are column-major, so a column is one of the image's rows.
    const Eigen::Map<const Eigen::ArrayXXf> in(
        input + plane * shape.height * shape.width, shape.width, shape.height);
    for (int64_t y = 0; y < shape.out_height(); ++y, output += out_width) {
      // Down the window's rows first, and then across.
      columns = in.col(y * shape.window);
      for (int i = 1; i < shape.window; ++i) {
        columns =
            columns.max<Eigen::PropagateNaN>(in.col(y * shape.window + i));
      }
      Eigen::Map<Eigen::ArrayXf> out(output, out_width);
      out = columns(Eigen::seqN(0, out_width, shape.window));
      for (int i = 1; i < shape.window; ++i) {
        out = out.max<Eigen::PropagateNaN>(
            columns(Eigen::seqN(i, out_width, shape.window)));
      }
    }
  }
}

}  // namespace streamlab
