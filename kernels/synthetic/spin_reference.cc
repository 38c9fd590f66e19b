#include "Eigen/Core"
#include "kernels/spin.h"

namespace streamlab {

void SpinReference(const SpinShape& shape, float* output) {
  Eigen::Map<Eigen::ArrayXf>(output, shape.blocks).setEqualSpaced(0, 1);
}

}  // namespace streamlab
