// Independent branches of layers.

#ifndef STREAMLAB_EXPERIMENTS_CONV_BRANCHES_LIB_NETWORK_H_
#define STREAMLAB_EXPERIMENTS_CONV_BRANCHES_LIB_NETWORK_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "kernels/layer.h"

namespace streamlab {

struct Network {
  struct Branch {
    bool operator==(const Branch&) const = default;

    std::vector<Layer> layers;
    bool has_own_input = false;  // The others all read one input.
    // How many sizes its input was given by. With 2 or 3, H counts the tokens,
    // C the features, and the layout is NHWC.
    size_t rank = 4;
  };

  // The same for another batch size. An error if a tensor gets too large.
  absl::StatusOr<Network> WithBatch(int64_t batch) const;

  // The same layers, with their kernels, strides, padding and groups, on about
  // the fewest pixels and channels that those allow. First layers that could
  // merge still can.
  Network Shrunk() const;

  // The branches, grouped by whose first layers one call can do together.
  std::vector<std::vector<size_t>> MergeGroups() const;

  // A line for each layer, with its output's shape, its FLOPs and its bytes.
  std::string Describe() const;

  std::vector<Branch> branches;
  std::vector<std::string>
      notices;  // Where the file may not mean what it says.
};

// "1x750x15x15", or with fewer sizes in the order that they were given.
std::string ToString(const TensorShape& shape, size_t rank = 4);

// As in a workload file: "linear" and "tf32".
const char* OpName(const Layer& layer);
const char* PrecisionName(Precision precision);

// Whether the tensor is within cuDNN's reach. The product can't overflow.
bool Fits(const TensorShape& shape);

// What the result of `layers` may be off by, on weights of the usual size.
OutputOptions ToleranceAfter(absl::Span<const Layer> layers);

}  // namespace streamlab

#endif  // STREAMLAB_EXPERIMENTS_CONV_BRANCHES_LIB_NETWORK_H_
