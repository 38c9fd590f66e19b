// Is the fused kernel at its floor only on Q4's shape, or on any like it?

#include <algorithm>
#include <cstdint>

#include "common/harness/study.h"
#include "experiments/conv_branches/lib/dilated_branches.h"

namespace streamlab {
namespace {

void Define(Point& point) {
  // The input is about 128 MB, twice Hopper's L2, and a multiple of 16 bytes so
  // that the floor can use its widest loads.
  const int64_t side = point.Int("width");
  const int64_t channels = point.Int("channels");
  const int64_t batch =
      4 * std::max<int64_t>(1, 8'000'000 / (channels * side * side));
  BranchConvShape shape =
      DilatedShape(point, batch, side, point.Int("branches"));
  shape.channels = static_cast<int>(channels);
  shape.kernel = point.Text("filter") == "3x3" ? 3 : 5;
  if (point.Text("dilations") == "aspp") {
    for (int b = 0; b < shape.branches; ++b) {
      shape.dilations[b] = std::max(3, 6 * b);
    }
  }
  point.Add("serial", Branched, shape, 1);
  point.Add("fused", Fused, shape).WithFloor(AddBranchFloor(point, shape, 1));
}

STREAMLAB_STUDY({
    .name = "shapes",
    .baseline = "serial",
    .axes = {{.name = "width", .max = 32768, .centre = 200},
             {.name = "channels", .max = 4096, .centre = 1},
             {.name = "filter", .choices = {"3x3", "5x5"}, .centre = "3x3"},
             // 1, 2, 4 and so on; or 3, 6, 12, 18 and so on.
             {.name = "dilations",
              .choices = {"doubling", "aspp"},
              .centre = "doubling"},
             {.name = "branches",
              .max = BranchConvShape::kMaxBranches,
              .centre = 6}},
    .grids = {{Preset::kSmoke, {{"branches", {2}}}},
              {Preset::kQuick, {{"width", {199}}}},
              {Preset::kPaper, {{"width", {224, 1023}}}},
              {Preset::kPaper, {{"dilations", {"aspp"}}, {"branches", {4}}}},
              {Preset::kPaper, {{"filter", {"5x5"}}}},
              {Preset::kPaper, {{"branches", {4, 8, 12}}}},
              {Preset::kPaper, {{"channels", {32}}}}},
    .define = Define,
});

}  // namespace
}  // namespace streamlab
