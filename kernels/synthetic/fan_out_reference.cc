#include <cstdint>

#include "Eigen/Core"
#include "kernels/fan_out.h"

namespace streamlab {

void FanOutReference(const float* input, float* output, int64_t count,
                     int copies) {
  Eigen::Map<Eigen::MatrixXf>(output, count, copies).colwise() =
      Eigen::Map<const Eigen::VectorXf>(input, count);
}

}  // namespace streamlab
