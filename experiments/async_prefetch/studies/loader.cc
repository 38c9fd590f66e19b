// A network is trained from batches in pageable memory. Which way of getting
// them to the card keeps up with data that is already there?
//
// The variants are in torch/torch_loader.py, and each must deliver every batch
// to the bit.

#include "common/harness/study.h"

namespace streamlab {
namespace {

void Define(Point& point) {
  for (const char* variant : {"torch_to", "torch_pin_memory",
                              "torch_side_stream", "prefetch", "resident"}) {
    point.AddPeer(variant);
  }
  point.TakeAtLeast(7);
}

STREAMLAB_STUDY({
    .name = "loader",
    .baseline = "torch_to",
    .axes = {{.name = "model", .choices = {"alexnet", "resnet18"}},
             {.name = "batch", .max = 4096, .smoke = {16}, .quick = {256}}},
    .sweep = Sweep::kMap,
    .define = Define,
});

}  // namespace
}  // namespace streamlab
