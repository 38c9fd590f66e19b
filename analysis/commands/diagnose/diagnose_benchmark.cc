// The time and memory of the whole command by the size of its trace, beside
// those of Python's json.load of the same file.

#include <fcntl.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "absl/log/check.h"
#include "absl/strings/str_format.h"
#include "benchmark/benchmark.h"
#include "common/base/data_files.h"
#include "common/base/exec_arguments.h"
#include "common/base/python.h"
#include "common/base/temporary_folder.h"

namespace streamlab::analysis {
namespace {

constexpr int64_t kLaunchesInStep = 1000;
constexpr int64_t kLaunchUs = 20;

// The events of one launch, with the fields that PyTorch writes. Most operators
// have more events than this, so few traces have as many kernels in a gigabyte.
constexpr char kLaunch[] = R"(
  {"ph": "X", "cat": "cpu_op", "name": "aten::relu_", "pid": 42, "tid": 42,
    "ts": %1$d.125, "dur": 15.5,
    "args": {"External id": %2$d, "Record function id": 0, "Ev Idx": %2$d}},
  {"ph": "X", "cat": "cuda_runtime", "name": "cudaLaunchKernel", "pid": 42,
    "tid": 42, "ts": %1$d.875, "dur": 6.5,
    "args": {"External id": %2$d, "cbid": 211, "correlation": %2$d}},
  {"ph": "s", "id": %2$d, "pid": 42, "tid": 42, "ts": %1$d.875, "cat": "ac2g",
    "name": "ac2g"},
  {"ph": "X", "cat": "kernel", "name": "void at::native::elementwise<%4$d>",
    "pid": 0, "tid": %5$d, "ts": %3$d.250, "dur": 4.75,
    "args": {"External id": %2$d, "queued": 0, "device": 0, "context": 1,
      "stream": %5$d, "correlation": %2$d, "registers per thread": 32,
      "shared memory": 0, "blocks per SM": 1.5, "warps per SM": 6.0,
      "grid": [%4$d, 1, 1], "block": [128, 1, 1],
      "est. achieved occupancy %%": 9}},
  {"ph": "f", "id": %2$d, "pid": 0, "tid": %5$d, "ts": %3$d.250, "cat": "ac2g",
    "name": "ac2g", "bp": "e"},)";

void WriteTrace(const std::filesystem::path& path, int64_t bytes) {
  std::ofstream file(path);
  file << R"({"traceEvents": [)";
  int64_t now_us = 6'000'000'000'000;
  for (int64_t id = 1; file.tellp() < bytes;) {
    file << absl::StrFormat(
        R"({"ph": "X", "cat": "user_annotation", "name": "ProfilerStep#%d",
    "pid": 42, "tid": 42, "ts": %d, "dur": %d},)",
        id / kLaunchesInStep, now_us, kLaunchesInStep * kLaunchUs);
    for (int launch = 0; launch < kLaunchesInStep; ++launch) {
      file << absl::StrFormat(kLaunch, now_us, id++, now_us + 9,
                              1 + launch % 300, 13 + launch % 4);
      now_us += kLaunchUs;
    }
  }
  file << R"({"ph": "M"}]})";
  CHECK(file.flush());
}

// Returns the program's peak resident memory.
double RunForPeakMb(std::vector<std::string> command) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null",
                                   O_WRONLY, 0);
  pid_t child = 0;
  CHECK_EQ(posix_spawnp(&child, command[0].c_str(), &actions, nullptr,
                        Pointers(command).data(), environ),
           0);
  posix_spawn_file_actions_destroy(&actions);
  int status = 0;
  rusage usage = {};
  CHECK(wait4(child, &status, 0, &usage) == child && status == 0);
  return static_cast<double>(usage.ru_maxrss) * 1024 / 1e6;
}

// The argument is the trace's size in MB.
void ReadTrace(benchmark::State& state, std::vector<std::string> command) {
  ShareDataFilesWithChildren();
  const TemporaryFolder folder =
      TemporaryFolder::MakeIn(std::filesystem::temp_directory_path()).value();
  command.push_back(folder.path() / "trace.json");
  WriteTrace(command.back(), state.range(0) * 1'000'000);
  while (state.KeepRunning()) state.counters["peak_MB"] = RunForPeakMb(command);
  state.SetComplexityN(state.range(0));
}

void Sizes(benchmark::Benchmark* sweep) {
  for (const int mb : {125, 250, 500, 1000}) sweep->Arg(mb);
  sweep->Iterations(1)
      ->Complexity(benchmark::oN)
      ->UseRealTime()
      ->Unit(benchmark::kSecond);
}

BENCHMARK_CAPTURE(ReadTrace, diagnose, {"analysis/diagnose"})->Apply(Sizes);
BENCHMARK_CAPTURE(ReadTrace, json_load,
                  {PythonProgram(), "-c",
                   "import json, sys; json.load(open(sys.argv[1]))"})
    ->Apply(Sizes);

}  // namespace
}  // namespace streamlab::analysis

BENCHMARK_MAIN();
