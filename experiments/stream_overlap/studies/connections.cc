// Streams reach the card through a few hardware queues, its connections. What
// happens to the streams for which none is left?

#include "absl/strings/str_cat.h"
#include "common/harness/study.h"
#include "experiments/stream_overlap/lib/spin_streams.h"

namespace streamlab {
namespace {

void Define(Point& point) {
  // The driver reads this once, as it starts.
  point.SetEnvironment("CUDA_DEVICE_MAX_CONNECTIONS",
                       absl::StrCat(point.Int("connections")));
  // Each kernel is one warp, so room is no limit, and all streams could end
  // together after 4 ms.
  const SpinStreams job = {.kernel = {.nanoseconds = 1'000'000},
                           .streams = point.Int("streams"),
                           .per_stream = 4};
  point.Add("depth_first", OnStreams, job, IssueOrder::kDepthFirst);
  point.Add("breadth_first", OnStreams, job, IssueOrder::kBreadthFirst);
}

STREAMLAB_STUDY({
    .name = "connections",
    .baseline = "depth_first",
    .axes =
        {{.name = "connections", .max = 32, .quick = {8}, .paper = {1, 8, 32}},
         {.name = "streams",
          .max = 128,
          .smoke = {9},
          .quick = {8, 9},
          .paper = {1, 2, 8, 9, 16, 32, 64}}},
    .sweep = Sweep::kMap,
    .define = Define,
});

}  // namespace
}  // namespace streamlab
