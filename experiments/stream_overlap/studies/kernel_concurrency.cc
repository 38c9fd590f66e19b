// Kernels on different streams may run side by side. When do they? They must be
// long enough for the host to get ahead, and small enough to leave room.

#include <algorithm>
#include <cstdint>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/harness/study.h"
#include "experiments/stream_overlap/lib/spin_streams.h"
#include "kernels/matmul.h"

namespace streamlab {
namespace {

void DefineSpins(Point& point) {
  // Two blocks fill an SM, so a kernel fills the card at 200 percent.
  const int64_t blocks = std::max<int64_t>(
      1, point.card().sm_count * point.Int("sm_percent") / 100);
  const SpinStreams job = {
      .kernel = {.blocks = static_cast<int>(blocks),
                 .block_threads = point.card().sm_threads / 2,
                 .nanoseconds = point.Int("duration_us") * 1000},
      .streams = point.Int("streams"),
      .per_stream = point.Int("per_stream")};
  point.Add("serial", OnOneStream, job);
  point.Add("streams", OnStreams, job, IssueOrder::kBreadthFirst);
}

// Each product has its own left matrix and its own output.
Schedule Products(int side, int64_t count, int64_t stream_count) {
  const int64_t size = int64_t{side} * side;
  // A large product is compared at every 251st element: in each row and column.
  const int64_t stride = side > 2048 ? 251 : 1;
  Schedule s;
  const Range right = s.Input("right", Space::kDevice, size);
  const std::vector<StreamId> streams = s.AddStreams(stream_count);
  std::vector<Cublas> handles;
  handles.reserve(stream_count);
  for (int64_t i = 0; i < stream_count; ++i) {
    handles.emplace_back(
        s.Scratch(absl::StrCat("workspace", i), Space::kDevice,
                  side < 16 ? 1 << 16 : Cublas::kWorkspaceCount));
  }
  for (int64_t i = 0; i < count; ++i) {
    const Range left = s.Input(absl::StrCat("left", i), Space::kDevice, size);
    const Range product =
        s.Output(absl::StrCat("product", i), Space::kDevice, size,
                 {.tolerance = RandomSumTolerance(side), .stride = stride});
    s.Launch(streams[i % stream_count],
             handles[i % stream_count].Matmul({side, side, side}, left, right,
                                              product, stride));
  }
  for (const StreamId stream : streams) s.HostWait(stream);
  return s;
}

void DefineProducts(Point& point) {
  const int side = point.small() ? 7 : static_cast<int>(point.Int("matrix"));
  const int64_t streams = point.Int("streams");
  const int64_t count = streams * point.Int("per_stream");
  point.Add("serial", Products, side, count, 1).Needs(FindCublas);
  point.Add("streams", Products, side, count, streams).Needs(FindCublas);
  point.Add("serial_graph", Products, side, count, 1)
      .AsGraph()
      .Needs(FindCublas);
  point.Add("branch_graph", Products, side, count, streams)
      .AsGraph()
      .Needs(FindCublas);
}

void Define(Point& point) {
  (point.Text("work") == "spin" ? DefineSpins : DefineProducts)(point);
}

STREAMLAB_STUDY({
    .name = "kernel_concurrency",
    .baseline = "serial",
    .axes = {{.name = "work", .choices = {"spin", "matmul"}, .centre = "spin"},
             {.name = "matrix", .max = 32768},
             {.name = "streams", .max = 64, .centre = 8},
             {.name = "per_stream", .max = 64, .centre = 4},
             {.name = "duration_us", .max = 100'000, .centre = 100},
             // Blocks in a kernel, for each hundred SMs.
             {.name = "sm_percent", .max = 10'000, .centre = 10}},
    .grids = {{Preset::kSmoke, {}},
              {Preset::kQuick,
               {{"duration_us", {1, 100}}, {"sm_percent", {10, 200}}}},
              {Preset::kPaper,
               {{"streams", {2, 8}},
                {"duration_us", {1, 10, 100, 1000}},
                {"sm_percent", {10, 25, 50, 100, 200}}}},
              {Preset::kPaper, {{"streams", {4, 16, 32}}}},
              // Elvinger's points.
              {Preset::kQuick,
               {{"streams", {2}},
                {"per_stream", {1}},
                {"duration_us", {1000}},
                {"sm_percent", {100, 200}}}},
              {Preset::kPaper,
               {{"work", {"matmul"}},
                {"matrix", {100, 1024}},
                {"duration_us", {}},
                {"sm_percent", {}}}},
              {Preset::kPaper,
               {{"work", {"matmul"}},
                {"matrix", {100, 1024, 10240}},
                {"streams", {2}},
                {"per_stream", {1}},
                {"duration_us", {}},
                {"sm_percent", {}}}}},
    .define = Define,
});

}  // namespace
}  // namespace streamlab
