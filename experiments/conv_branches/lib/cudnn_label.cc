#include "experiments/conv_branches/lib/cudnn_label.h"

#include <string>

#include "kernels/cudnn.h"

namespace streamlab {

void LabelWithCudnn(Point& point, const std::string& prefix) {
  point.AfterTiming([prefix](const Outcome& outcome) {
    for (Case* result : outcome.cases) {
      if (!result->id.variant.starts_with(prefix) ||
          result->Label("language") == "python") {
        continue;
      }
      if (const std::string version = CudnnVersion(); !version.empty()) {
        result->labels["cudnn"] = version;
      }
    }
  });
}

}  // namespace streamlab
