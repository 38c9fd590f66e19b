#include <cmath>
#include <cstdint>

#include "Eigen/Core"
#include "kernels/log_softmax.h"

namespace streamlab {

void LogSoftmaxReference(const float* input, float* output, int64_t rows,
                         int classes) {
  for (int64_t row = 0; row < rows; ++row) {
    const Eigen::Map<const Eigen::ArrayXf> x(input + row * classes, classes);
    Eigen::Map<Eigen::ArrayXf> y(output + row * classes, classes);
    y = x - x.maxCoeff();
    y -= std::log(y.exp().sum());
  }
}

}  // namespace streamlab
