// The user's own model, from --job=FILE.py:NAME. Which way of running it is the
// fastest, and why?

#include "common/harness/study.h"
#include "experiments/whole_networks/lib/model_advice.h"
#include "experiments/whole_networks/lib/variants.h"

namespace streamlab {
namespace {

void Define(Point& point) {
  AddVariants(point, Compiled::kAll, /*plans_on_cpu=*/true);
}

STREAMLAB_STUDY({
    .name = "job",
    .baseline = "torch_graph",
    .axes = {{.name = "batch", .max = 1'000'000, .quick = {1}}},
    .define = Define,
    .needs_job = true,
    .recommend = AdviseOnModel,
});

}  // namespace
}  // namespace streamlab
