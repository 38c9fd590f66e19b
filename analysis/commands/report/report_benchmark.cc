#include <sys/resource.h>

#include <filesystem>
#include <random>
#include <sstream>
#include <string>
#include <vector>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "analysis/commands/report/report_command.h"
#include "benchmark/benchmark.h"
#include "common/base/temporary_folder.h"
#include "common/results/run_writer.h"

namespace streamlab::analysis {
namespace {

namespace fs = std::filesystem;

constexpr int kSamples = 30;

// Four variants at each point, spread evenly over `studies`.
void WriteRun(const fs::path& folder, int64_t count, int64_t studies) {
  std::mt19937_64 engine(1);
  const RunWriter writer = RunWriter::Claim(folder).value();
  for (int64_t point = 0; point < count / 4; ++point) {
    std::vector<Case> cases;
    for (const char* variant : {"serial", "streams", "graph", "fused"}) {
      Case& result = cases.emplace_back(Case{
          .id = {"scale",
                 absl::StrCat("study", point % studies),
                 variant,
                 {{"size", point + 1}}},
          .baseline = "serial",
          .metrics = {
              {"floor_ms", 0.9}, {"ceiling_ms", 0.85}, {"issue_ms", 0.1}}});
      for (int i = 0; i < kSamples; ++i) {
        result.samples_ms.push_back(
            1 + static_cast<double>(engine() % 100'000) / 1e6);
      }
    }
    CHECK_OK(writer.Append(cases));
  }
}

// The whole command, from reading the run to writing the report.
void WriteReport(benchmark::State& state, int64_t studies, bool figures) {
  const TemporaryFolder folder =
      TemporaryFolder::MakeIn(fs::temp_directory_path()).value();
  WriteRun(folder.path() / "run", state.range(0), studies);
  std::vector<std::string> arguments = {folder.path() / "run", "--out",
                                        folder.path() / "report"};
  if (!figures) arguments.push_back("--nofigures");
  while (state.KeepRunning()) {
    std::ostringstream printed;
    CHECK_EQ(ReportCommand(arguments, printed, printed), 0) << printed.str();
  }
  // The peak is of the process so far, which is why the sizes rise.
  rusage usage = {};
  getrusage(RUSAGE_SELF, &usage);
  state.counters["peak_MB"] = static_cast<double>(usage.ru_maxrss) * 1024 / 1e6;
  state.SetComplexityN(state.range(0));
}

BENCHMARK_CAPTURE(WriteReport, tables, 1, false)
    ->Arg(2'500)
    ->Arg(5'000)
    ->Arg(10'000)
    ->Arg(20'000)
    ->Complexity()
    ->UseRealTime()
    ->Unit(benchmark::kSecond);
BENCHMARK_CAPTURE(WriteReport, tables_of_1000_studies, 1000, false)
    ->Arg(20'000)
    ->UseRealTime()
    ->Unit(benchmark::kSecond);
BENCHMARK_CAPTURE(WriteReport, figures, 1, true)
    ->Arg(20'000)
    ->UseRealTime()
    ->Unit(benchmark::kSecond);
BENCHMARK_CAPTURE(WriteReport, figures_of_1000_studies, 1000, true)
    ->Arg(20'000)
    ->UseRealTime()
    ->Unit(benchmark::kSecond);

}  // namespace

}  // namespace streamlab::analysis

BENCHMARK_MAIN();
