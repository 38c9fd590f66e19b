#include "kernels/training/host_step.h"

#include <cmath>
#include <cstdint>

#include "Eigen/Core"
#include "kernels/training/layout.h"

namespace streamlab::training {

void StepOnHost(const TrainingShape& shape, const TrainingArrays& arrays,
                int model, ImageGradient add_image) {
  const CnnShape& cnn = shape.cnn;
  const int64_t index = model;
  const auto done =
      static_cast<int>(arrays.workspace[index * WorkspaceCount(cnn)]++);
  Eigen::Map<Eigen::ArrayXf> parameters(
      arrays.parameters + index * cnn.parameter_count(), cnn.parameter_count());
  Eigen::ArrayXd gradient = Eigen::ArrayXd::Zero(parameters.size());
  double loss = 0;
  const int64_t first =
      (index * shape.batches + done % shape.batches) * cnn.batch;
  for (int64_t sample = first; sample < first + cnn.batch; ++sample) {
    loss += add_image(arrays.images + sample * (cnn.batch_count() / cnn.batch),
                      static_cast<int>(arrays.labels[sample]),
                      parameters.data(), gradient.data());
  }
  parameters -=
      arrays.rates[model] * (gradient * (1.0 / cnn.batch)).cast<float>();
  arrays.losses[index * shape.steps + done % shape.steps] =
      static_cast<float>(loss / cnn.batch);
}

double Head(const CnnShape& cnn, int label, const float* parameters,
            float* features, double* gradient) {
  constexpr int kClasses = CnnShape::kClasses;
  using Scores = Eigen::Vector<double, kClasses>;
  const int first = cnn.FirstParameter(CnnShape::kConvs);
  const int first_bias = first + kClasses * cnn.features();
  // A column for each class.
  const Eigen::Map<const Eigen::MatrixXf> weights(parameters + first,
                                                  cnn.features(), kClasses);
  Eigen::Map<Eigen::VectorXf> x(features, cnn.features());
  Scores logits;
  for (int k = 0; k < kClasses; ++k) {
    logits[k] = weights.col(k).cast<double>().dot(x.cast<double>()) +
                parameters[first_bias + k];
  }
  logits.array() -= logits.maxCoeff();
  const double log_total = std::log(logits.array().exp().sum());
  Scores slopes = (logits.array() - log_total).exp();
  slopes[label] -= 1;
  Eigen::Map<Eigen::MatrixXd>(gradient + first, cnn.features(), kClasses)
      .noalias() += x.cast<double>() * slopes.transpose();
  Eigen::Map<Scores>(gradient + first_bias) += slopes;
  x = weights.lazyProduct(slopes.cast<float>().eval());
  return log_total - logits[label];
}

}  // namespace streamlab::training
