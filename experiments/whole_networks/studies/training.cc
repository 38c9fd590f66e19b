// Does a whole training step gain from planned streams, where the gradients of
// the weights are off the critical path even in a plain chain of layers?

#include "common/harness/study.h"
#include "experiments/whole_networks/lib/variants.h"

namespace streamlab {
namespace {

void Define(Point& point) {
  const bool compiles =
      point.Text("model") == "googlenet" && point.Int("batch") == 8;
  AddVariants(point, compiles ? Compiled::kModes : Compiled::kNone);
}

STREAMLAB_STUDY({
    .name = "training",
    .baseline = "torch_graph",
    .axes = {{.name = "model", .choices = Models()},
             {.name = "batch", .max = 4096}},
    .grids = {{Preset::kSmoke, {{"model", {"small_cnns"}}, {"batch", {2}}}},
              {Preset::kQuick, {{"model", {"googlenet"}}, {"batch", {8}}}},
              {Preset::kPaper, {{"model", {"resnet50"}}, {"batch", {8}}}},
              {Preset::kPaper, {{"model", {"bert"}}, {"batch", {4}}}},
              {.values = {{"model", EveryModel()}, {"batch", {8}}},
               .on_request = true}},
    .define = Define,
    .peer_imports = Libraries(),
});

}  // namespace
}  // namespace streamlab
