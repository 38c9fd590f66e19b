// Does an unchanged PyTorch model answer sooner on planned streams than as a
// serial CUDA graph, and does that survive torch.compile?

#include <string>

#include "common/harness/study.h"
#include "experiments/whole_networks/lib/variants.h"

namespace streamlab {
namespace {

void Define(Point& point) {
  // Compiling takes up to minutes a model. --job compiles any.
  const std::string& model = point.Text("model");
  const bool compiles =
      point.Int("batch") == 1 &&
      (model == "googlenet" || model == "inception_v3" || model == "hrnet");
  AddVariants(point, compiles ? Compiled::kAll : Compiled::kNone);
}

STREAMLAB_STUDY({
    .name = "inference",
    .baseline = "torch_graph",
    .axes = {{.name = "model", .choices = Models()},
             {.name = "batch", .max = 4096}},
    .grids = {{Preset::kSmoke, {{"model", {"dilated"}}, {"batch", {1}}}},
              {Preset::kQuick,
               {{"model", {"googlenet", "resnet50"}}, {"batch", {1}}}},
              {Preset::kPaper, {{"model", EveryModel()}, {"batch", {1}}}},
              {Preset::kPaper,
               {{"model", {"inception_v3"}}, {"batch", {32, 128}}}}},
    .define = Define,
    .peer_imports = Libraries(),
});

}  // namespace
}  // namespace streamlab
