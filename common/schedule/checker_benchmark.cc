// How the checker's time grows with the number of operations.

#include <cstdint>
#include <string>
#include <vector>

#include "absl/log/check.h"
#include "benchmark/benchmark.h"
#include "common/schedule/checker.h"

namespace streamlab {
namespace {

// A ring of four slots, with pieces of one size or of many.
Schedule Ring(int64_t operations, bool irregular) {
  constexpr int64_t kSlot = 1 << 20;
  const int64_t pieces = operations / 6;
  Schedule s;
  const Range x = s.Input("x", Space::kPinned, kSlot);
  const Range y = s.Scratch("y", Space::kPinned, pieces * kSlot);
  const Range ring = s.Scratch("ring", Space::kDevice, 4 * kSlot);
  const std::vector<StreamId> streams = s.AddStreams(2);
  std::vector<EventId> freed;
  for (int64_t i = 0; i < pieces; ++i) {
    const int64_t count = irregular ? 1 + i * 7919 % kSlot : kSlot;
    const Range slot = ring.Slice(i % 4 * kSlot, count);
    if (i >= 4) s.Wait(streams[0], freed[i - 4]);
    s.Copy(streams[0], x.Slice(0, count), slot);
    s.Wait(streams[1], s.Record(streams[0]));
    s.Copy(streams[1], slot, y.Slice(i * kSlot, count));
    freed.push_back(s.Record(streams[1]));
  }
  s.HostWait(streams[1]);
  return s;
}

// 64 streams write a buffer in small pieces, and then read all of it again and
// again.
Schedule FanInOut(int64_t operations, bool joined) {
  Schedule s;
  const Range x = s.Scratch("x", Space::kDevice, operations / 2);
  const std::vector<StreamId> streams = s.AddStreams(64);
  for (int64_t i = 0; i < x.count; ++i) {
    s.Launch(streams[i % 64], {.writes = {x.Slice(i, 1)}});
  }
  for (const StreamId stream : streams) {
    if (joined) s.HostWait(stream);
  }
  for (int64_t i = 0; i < x.count; ++i) {
    s.Launch(streams[i % 64],
             {.reads = {x},
              .writes = {s.Scratch(std::to_string(i), Space::kDevice, 1)}});
  }
  for (const StreamId stream : streams) s.HostWait(stream);
  return s;
}

// Four streams write the tiles of a matrix in a scattered order, as whole rows
// or as strided ranges. Nothing orders the streams.
Schedule Tiles(int64_t operations, bool strided) {
  constexpr int64_t kSide = 16;
  const int64_t across = strided ? 250 : 1;
  const int64_t band = across * kSide * kSide;
  Schedule s;
  const Range y = s.Output("y", Space::kDevice, operations * kSide * kSide);
  const std::vector<StreamId> streams = s.AddStreams(4);
  for (int64_t i = 0; i < operations; ++i) {
    const int64_t tile = i * 7919 % operations;
    Range range = y.Slice(tile / across * band, band);
    if (strided) {
      range = range.Columns(across * kSide, tile % across * kSide, kSide);
    }
    s.Launch(streams[i % 4], {.writes = {range}, .takes_strides = true});
  }
  for (const StreamId stream : streams) s.HostWait(stream);
  return s;
}

void Checking(benchmark::State& state, Schedule (*make)(int64_t, bool),
              bool option, size_t problems) {
  const Schedule schedule = make(state.range(0), option);
  while (state.KeepRunning()) CHECK_EQ(Check(schedule).size(), problems);
  state.SetComplexityN(state.range(0));
}

void Sizes(benchmark::Benchmark* sweep) {
  sweep->Arg(25'000)
      ->Arg(50'000)
      ->Arg(100'000)
      ->Arg(200'000)
      ->Complexity()
      ->Unit(benchmark::kMillisecond);
}

BENCHMARK_CAPTURE(Checking, ring, Ring, false, 0)->Apply(Sizes);
BENCHMARK_CAPTURE(Checking, irregular_ring, Ring, true, 0)->Apply(Sizes);
BENCHMARK_CAPTURE(Checking, fan_in_out, FanInOut, true, 0)->Apply(Sizes);
BENCHMARK_CAPTURE(Checking, all_races, FanInOut, false, 100)->Apply(Sizes);
BENCHMARK_CAPTURE(Checking, scattered_rows, Tiles, false, 0)->Apply(Sizes);
BENCHMARK_CAPTURE(Checking, scattered_tiles, Tiles, true, 0)->Apply(Sizes);

}  // namespace
}  // namespace streamlab

BENCHMARK_MAIN();
