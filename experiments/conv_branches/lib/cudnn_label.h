#ifndef STREAMLAB_EXPERIMENTS_CONV_BRANCHES_LIB_CUDNN_LABEL_H_
#define STREAMLAB_EXPERIMENTS_CONV_BRANCHES_LIB_CUDNN_LABEL_H_

#include <string>

#include "common/harness/point.h"

namespace streamlab {

// Has each C++ variant whose name starts with `prefix` record the version of
// cuDNN, in the label "cudnn". A peer records PyTorch's own.
void LabelWithCudnn(Point& point, const std::string& prefix);

}  // namespace streamlab

#endif  // STREAMLAB_EXPERIMENTS_CONV_BRANCHES_LIB_CUDNN_LABEL_H_
