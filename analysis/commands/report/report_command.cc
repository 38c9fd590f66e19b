#include "analysis/commands/report/report_command.h"

#include <filesystem>
#include <utility>
#include <vector>

#include "analysis/commands/command.h"
#include "analysis/commands/report/report.h"
#include "common/base/files.h"
#include "common/base/status_macros.h"

namespace streamlab::analysis {
namespace {

constexpr char kReportUsage[] =
    R"(Turns runs into a report: REPORT.md, index.html, tables/ and figures/.

  tools/bazel run //analysis -- [RUN_OR_FILE...] [--out=DIR] [--nofigures]

  RUN_OR_FILE   A run's folder, a .jsonl file of a run, or Google Benchmark's
                JSON. By default, the recorded runs in analysis/results.
  --out=DIR     Where the report goes. By default, report.
  --nofigures   Leaves out the figures, which take most of the time.
)";

absl::StatusOr<int> WriteReport(const CommandLine& line, std::ostream& out,
                                std::ostream& errors) {
  ASSIGN_OR_RETURN(std::vector<Source> sources,
                   ReadAndWarn(line.operands, errors));
  ASSIGN_OR_RETURN(
      Report report,
      MakeReport(std::move(sources), line.switched_on.contains("nofigures")
                                         ? Figures::kOmit
                                         : Figures::kDraw));
  Warn(report.warnings, errors);
  const std::filesystem::path folder =
      UserPath(line.values.contains("out") ? line.Value("out") : "report");
  RETURN_IF_ERROR(Publish(std::move(report.files), folder));
  out << "Wrote " << (folder / "REPORT.md").string()
      << " and index.html beside it.\n";
  return 0;
}

}  // namespace

int ReportCommand(absl::Span<const std::string> arguments, std::ostream& out,
                  std::ostream& errors) {
  return RunCommand({kReportUsage, {{"out"}, {"nofigures"}}, WriteReport},
                    arguments, out, errors);
}

}  // namespace streamlab::analysis
