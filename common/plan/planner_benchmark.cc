// How the time to search and prove grows with the number of operations.

#include <algorithm>
#include <cstdint>
#include <random>

#include "absl/log/check.h"
#include "benchmark/benchmark.h"
#include "common/plan/planner.h"

namespace streamlab::plan {
namespace {

// Each task reads two of the last `width` results. A fifth need a workspace, so
// every policy is tried.
Program Layered(int tasks, int width) {
  std::mt19937 random(1);
  Program program;
  for (int index = 0; index < tasks; ++index) {
    const auto bytes = static_cast<int64_t>(1 + random() % (1 << 20));
    program.regions.push_back({bytes, Region::Lifetime::kTemporary});
    Task task = {.accesses = {{index, 0, bytes, true}},
                 .alone_ns = static_cast<double>(2000 + random() % 20'000),
                 .share = static_cast<double>(random() % 100) / 400,
                 .workspace_bytes = index % 5 == 0 ? 32 << 20 : 0};
    for (int read = 0; read < 2 && index > 0; ++read) {
      const int region =
          index - 1 - static_cast<int>(random() % std::min(index, width));
      task.accesses.push_back({region, 0, program.regions[region].bytes});
    }
    program.tasks.push_back(task);
  }
  return program;
}

// Half of the tasks read all of one region, and the rest then write a row each.
Program ReadsThenRows(int tasks, int row_bytes) {
  const int64_t bytes = int64_t{tasks} / 2 * row_bytes;
  Program program = {.regions = {{bytes}}};
  program.tasks.assign(tasks / 2,
                       {.accesses = {{0, 0, bytes}}, .alone_ns = 5000});
  for (int64_t row = 0; row < bytes; row += row_bytes) {
    program.tasks.push_back(
        {.accesses = {{0, row, row + row_bytes, true}}, .alone_ns = 5000});
  }
  return program;
}

void Planning(benchmark::State& state, Program (*make)(int, int), int detail) {
  const Program program = make(static_cast<int>(state.range(0)), detail);
  while (state.KeepRunning()) CHECK(!MakePlans(program)->parallel.empty());
  state.SetComplexityN(state.range(0));
}

void Sizes(benchmark::Benchmark* sweep) {
  sweep->Arg(2500)->Arg(10'000)->Arg(40'000)->Complexity()->Unit(
      benchmark::kMillisecond);
}

BENCHMARK_CAPTURE(Planning, narrow, Layered, 8)->Apply(Sizes);
BENCHMARK_CAPTURE(Planning, wide, Layered, 200)->Apply(Sizes);
BENCHMARK_CAPTURE(Planning, rows, ReadsThenRows, 64)->Apply(Sizes);

}  // namespace
}  // namespace streamlab::plan

BENCHMARK_MAIN();
