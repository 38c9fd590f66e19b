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

// The modules that take seconds to load, for Study::peer_imports.
inline std::vector<std::string> Libraries() {
  return {"torchvision",
          "timm",
          "transformers.modeling_utils",
          "transformers.generation.utils",
          "streamlab._parallelize",
          "streamlab._compile.backend"};
}

// Which of the variants that use torch.compile a point has.
enum class Compiled {
  kNone,
  kModes,  // reduce_overhead and backend, in which torch.compile makes graphs.
  kAll,    // Also those that capture a compiled function as one graph.
};

// Adds the variants of torch/torch_variants.py. With `plans_on_cpu`, the script
// also runs where there is no GPU, and then only gives the plan.
inline void AddVariants(Point& point, Compiled compiled,
                        bool plans_on_cpu = false) {
  std::vector<std::string> names = {"torch_graph", "torch_eager", "greedy",
                                    "parallel"};
  if (compiled == Compiled::kAll) {
    names.insert(names.end(), {"torch_compile", "compiled_parallel"});
  }
  if (compiled != Compiled::kNone) {
    names.insert(names.end(), {"reduce_overhead", "backend"});
  }
  for (const std::string& name : names) {
    Variant& variant = point.AddPeer(name);
    if (plans_on_cpu && !point.card().is_present) variant.OnCpu();
  }
  point.TakeAtLeast(30);
}

}  // namespace streamlab

#endif  // STREAMLAB_EXPERIMENTS_WHOLE_NETWORKS_LIB_VARIANTS_H_
