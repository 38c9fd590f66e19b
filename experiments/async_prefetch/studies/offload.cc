// A model's weights don't all fit on the card. How close to the limits of the
// bus and of the card can its calls come?
//
// The variants are in torch/torch_offload.py, and each must give the resident
// model's output to the bit.

#include "common/harness/study.h"

namespace streamlab {
namespace {

void Define(Point& point) {
  for (const char* variant : {"resident", "accelerate", "block_swap",
                              "offload_unpacked", "offload"}) {
    point.AddPeer(variant);
  }
}

STREAMLAB_STUDY({
    .name = "offload",
    .baseline = "block_swap",
    .axes = {{.name = "model",
              .choices = {"decoder", "encoder_decoder", "experts", "conv"},
              .centre = "decoder"},
             {.name = "tokens", .max = 65536, .centre = 2048},
             {.name = "budget_percent", .max = 99, .centre = 50}},
    .grids = {{Preset::kSmoke, {{"model", {"conv"}}}},
              {Preset::kQuick, {{"model", {"decoder"}}}},
              {Preset::kPaper, {{"tokens", {1}}}},
              {Preset::kPaper, {{"budget_percent", {25}}}},
              {Preset::kPaper,
               {{"model", {"decoder", "encoder_decoder", "experts", "conv"}},
                {"tokens", {2048, 8192}}}}},
    .define = Define,
    .peer_imports = {"transformers.modeling_utils", "accelerate"},
});

}  // namespace
}  // namespace streamlab
