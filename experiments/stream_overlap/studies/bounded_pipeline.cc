// A job of any bytes up, bytes down and kernel time goes through a few buffers
// on the card. This measures what //analysis:advise predicts.

#include <algorithm>
#include <cstdint>
#include <functional>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/base/parallel.h"
#include "common/harness/study.h"
#include "experiments/stream_overlap/lib/prediction.h"
#include "experiments/stream_overlap/lib/timed_resize.h"

namespace streamlab {
namespace {

Kernel TimedResize(const ResizeShape& shape, Range input, Range output) {
  return {.name = "timed_resize",
          .reads = {input},
          .writes = {output},
          .launch =
              [=](const KernelArguments& a, cudaStream_t stream) {
                LaunchTimedResize(shape, a.reads[0], a.writes[0], stream);
              },
          .reference =
              [=](const KernelArguments& a) {
                ParallelFor(output.count, kElementsPerThread,
                            [&](int64_t begin, int64_t end) {
                              for (int64_t i = begin; i < end; ++i) {
                                a.writes[0][i] = a.reads[0][shape.Source(i)];
                              }
                            });
              }};
}

// Chunk i has stream and buffers i mod `depth`. Stream order alone keeps a
// buffer from being refilled before its last chunk has left.
Schedule Pipeline(const ResizeShape& whole, int64_t chunks, int64_t depth) {
  ResizeShape chunk = whole;
  chunk.rows /= chunks;
  chunk.nanoseconds /= chunks;
  const int64_t up = chunk.rows * chunk.in_width;
  const int64_t down = chunk.rows * chunk.out_width;
  Schedule s;
  const Range input = s.Input("input", Space::kPinned, chunks * up);
  const Range output = s.Output("output", Space::kPinned, chunks * down);
  const Range arrived = s.Scratch("arrived", Space::kDevice, depth * up);
  const Range leaving = s.Scratch("leaving", Space::kDevice, depth * down);
  const std::vector<StreamId> streams = s.AddStreams(depth);
  for (int64_t i = 0; i < chunks; ++i) {
    const StreamId stream = streams[i % depth];
    const Range x = arrived.Slice(i % depth * up, up);
    const Range y = leaving.Slice(i % depth * down, down);
    s.Copy(stream, input.Slice(i * up, up), x);
    s.Launch(stream, TimedResize(chunk, x, y));
    s.Copy(stream, y, output.Slice(i * down, down));
  }
  for (const StreamId stream : streams) s.HostWait(stream);
  return s;
}

void Define(Point& point) {
  const int64_t chunks = point.Int("chunks");
  const int64_t depth = std::min(point.Int("depth"), chunks);
  if (depth < point.Int("depth")) {
    point.Notice(absl::StrCat("with ", chunks,
                              " chunks, at most that many are in flight"));
  }
  // Copy engines are slower off alignment, so a chunk is whole units of 256 B.
  const auto width = [&](const char* axis) {
    const int64_t unit = 256 * chunks;
    const int64_t units =
        std::max<int64_t>(1, (point.Int(axis) + unit - 1) / unit);
    if (100 * units * unit > 101 * point.Int(axis)) {
      point.Notice(absl::StrCat(
          axis, "=", point.Int(axis), " is measured as ", units * unit,
          " bytes, since each chunk is whole blocks of 256"));
    }
    return units * 64;
  };
  const ResizeShape shape = {
      .rows = chunks,
      .in_width = point.small() ? 7 : width("up_bytes"),
      .out_width = point.small() ? 3 : width("down_bytes"),
      .card_threads = int64_t{point.card().sm_count} * point.card().sm_threads,
      .nanoseconds = point.Int("kernel_us") * 1000};
  point.Add("serial", Pipeline, shape, 1, 1);
  point.Add("pipeline", Pipeline, shape, chunks, depth);
  point.AfterTiming(std::bind_front(
      PredictPipeline,
      PipelineJob{
          .up_bytes = static_cast<double>(point.Int("up_bytes")),
          .down_bytes = static_cast<double>(point.Int("down_bytes")),
          .kernel_ms = static_cast<double>(point.Int("kernel_us")) / 1e3,
          .chunks = chunks,
          .depth = depth}));
}

STREAMLAB_STUDY({
    .name = "bounded_pipeline",
    .baseline = "serial",
    .axes = {{.name = "up_bytes",
              .min = 0,
              .max = 1'000'000'000'000,
              .centre = 200'000'000},
             {.name = "down_bytes",
              .min = 0,
              .max = 1'000'000'000'000,
              .centre = 100'000'000},
             {.name = "kernel_us", .min = 0, .max = 1'000'000, .centre = 3000},
             {.name = "chunks", .max = 4096, .centre = 32},
             {.name = "depth", .max = 64, .centre = 3}},
    .grids = {{Preset::kSmoke, {}},
              {Preset::kPaper, {{"depth", {1, 2, 4, 8}}}},
              {Preset::kPaper, {{"chunks", {4, 128, 512}}}},
              {Preset::kPaper, {{"kernel_us", {500, 10'000}}}},
              {Preset::kPaper, {{"down_bytes", {1'000'000, 400'000'000}}}}},
    .calibrated_by = "calibration",
    .define = Define,
});

}  // namespace
}  // namespace streamlab
