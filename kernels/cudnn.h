// Layers for Schedule::Launch: by cuDNN, or by cuBLAS if they are linear. No
// tensor may have 2^31 elements, and ranges must have the storage of the
// layer's precision.

#ifndef STREAMLAB_KERNELS_CUDNN_H_
#define STREAMLAB_KERNELS_CUDNN_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "common/schedule/schedule.h"
#include "kernels/layer.h"

namespace streamlab {

namespace vendor {
struct Context;
}

inline constexpr int64_t kMaxCudnnElements = INT32_MAX;

// Whether cuDNN 8 or 9 can be loaded. If not, says how to get it.
absl::Status FindCudnn();

// Returns a version such as "9.10.2", or "" if cuDNN can't be loaded.
std::string CudnnVersion();

// Whether this machine can run the layer: its library, and its precision.
absl::Status CanRun(const Layer& layer);

// The handles and workspace of one stream; its kernels must all go to that one.
// Before the clock starts, each conv finds its fastest algorithm, and the
// workspace grows to what that needs. `bias` is unused if the layer has none.
class Cudnn {
 public:
  Cudnn();

  Kernel Conv(const Layer& layer, Range input, Range weights, Range bias,
              Range output) const;

  // Several convs as one: `layer` has all their output channels, and writes
  // `scratch`. Each of `outputs` then gets the next run of channels.
  Kernel MergedConv(const Layer& layer, Range input, Range weights, Range bias,
                    Range scratch, const std::vector<Range>& outputs) const;

  Kernel Pool(const Layer& layer, Range input, Range output) const;

 private:
  std::shared_ptr<vendor::Context> context_;
};

}  // namespace streamlab

#endif  // STREAMLAB_KERNELS_CUDNN_H_
