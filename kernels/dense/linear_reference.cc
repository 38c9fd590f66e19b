
#include "Eigen/Core"
#include "kernels/linear.h"

namespace streamlab {

void LinearReference(const LinearShape& shape, const float* input,
                     const float* weights, const float* bias, float* output) {
  // Eigen's matrices are column-major, so a column is one of our rows.
  const Eigen::Map<const Eigen::MatrixXf> x(input, shape.inputs, shape.batch);
  const Eigen::Map<const Eigen::MatrixXf> w(weights, shape.inputs,
                                            shape.outputs);
  Eigen::Map<Eigen::MatrixXf> y(output, shape.outputs, shape.batch);
  y = w.transpose().lazyProduct(x);
  y.colwise() += Eigen::Map<const Eigen::VectorXf>(bias, shape.outputs);
}

}  // namespace streamlab
