#ifndef STREAMLAB_EXPERIMENTS_WHOLE_NETWORKS_LIB_VARIANTS_H_
#define STREAMLAB_EXPERIMENTS_WHOLE_NETWORKS_LIB_VARIANTS_H_

#include <string>
#include <vector>

#include "common/harness/study.h"

namespace streamlab {

// The names in torch/torch_models.py.
inline std::vector<std::string> Models() {
  return {"googlenet",  "inception_v3", "nasnet",       "hrnet",
          "squeezenet", "resnet50",     "mobilenet_v2", "bert",
          "decoder",    "dilated",      "small_cnns"};
}

inline std::vector<ParamValue> EveryModel() {
  const std::vector<std::string> models = Models();
  return {models.begin(), models.end()};
}

// torch/torch_variants.py makes, verifies and times them.
inline void AddVariants(Point& point, bool compiled) {
  for (const char* name :
       {"torch_graph", "torch_eager", "greedy", "parallel"}) {
    point.AddPeer(name);
  }
  if (compiled) {
    point.AddPeer("torch_compile");
    point.AddPeer("compiled_parallel");
  }
}

}  // namespace streamlab

#endif  // STREAMLAB_EXPERIMENTS_WHOLE_NETWORKS_LIB_VARIANTS_H_
