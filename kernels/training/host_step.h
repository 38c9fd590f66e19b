// What the two trainers on the CPU share: the loop over a batch, and the head.

#ifndef STREAMLAB_KERNELS_TRAINING_HOST_STEP_H_
#define STREAMLAB_KERNELS_TRAINING_HOST_STEP_H_

#include <vector>

#include "absl/functional/function_ref.h"
#include "kernels/training/cnn.h"

namespace streamlab::training {

// One image's loss. Adds the gradient of that loss to `gradient`.
using ImageGradient = absl::FunctionRef<double(
    const float* image, int label, const float* parameters, double* gradient)>;

// One step of SGD for one of the models.
void StepOnHost(const TrainingShape& shape, const TrainingArrays& arrays,
                int model, ImageGradient add_image);

// The linear layer and the loss, forward and backward. Returns the loss, adds
// to the model's `gradient`, and replaces `features` with their own gradient.
double Head(const CnnShape& cnn, int label, const float* parameters,
            float* features, double* gradient);

}  // namespace streamlab::training

#endif  // STREAMLAB_KERNELS_TRAINING_HOST_STEP_H_
