#include "analysis/commands/report/report_command.h"

#include <filesystem>
#include <utility>
#include <vector>

#include "analysis/commands/command.h"
#include "analysis/commands/report/paper_section.h"
#include "analysis/commands/report/report.h"
#include "analysis/input/inputs.h"
#include "common/base/data_files.h"
#include "common/base/files.h"
#include "common/base/status_macros.h"

namespace streamlab::analysis {
namespace {

constexpr char kReportUsage[] =
    R"(Turns runs into a report: REPORT.md, index.html, tables/ and figures/.

  tools/bazel run //analysis -- [RUN_OR_FILE...] [FLAGS]

  RUN_OR_FILE   A run's folder, a .jsonl file of a run, or Google Benchmark's
                JSON. By default, the recorded runs in analysis/results.
  --out=DIR     Where the report goes. By default, report.
  --nofigures   Leaves out the figures, which take most of the time.
  --panels      Also draws each panel alone, one column wide.
  --paper=NAME  Only that paper's claims, and its figure with ours beside it.
)";

// The recorded runs stand in for one that has none of the paper's cases.
absl::StatusOr<Report> OfPaper(const CommandLine& line, Figures figures,
                               std::ostream& out, std::ostream& errors) {
  ASSIGN_OR_RETURN(const Paper paper, FindPaper(line.Value("paper")));
  if (!line.operands.empty()) {
    ASSIGN_OR_RETURN(std::vector<Source> own,
                     ReadAndWarn(line.operands, errors));
    ASSIGN_OR_RETURN(const std::vector<Source> known,
                     ReadSources(RecordedRuns()));
    absl::StatusOr<Report> report =
        MakePaperReport(std::move(own), known, figures, paper);
    if (!absl::IsNotFound(report.status())) return report;
    out << "That run timed none of the paper's cases. ";
  }
  out << "These values are from the recorded runs, and not from this "
         "machine.\n";
  ASSIGN_OR_RETURN(const std::vector<Source> recorded, ReadAndWarn({}, errors));
  return MakePaperReport(recorded, recorded, figures, paper);
}

absl::StatusOr<Report> Make(const CommandLine& line, std::ostream& out,
                            std::ostream& errors) {
  const bool panels = line.switched_on.contains("panels");
  Figures figures = panels ? Figures::kWithPanels : Figures::kDraw;
  if (line.switched_on.contains("nofigures")) {
    if (panels) {
      return absl::InvalidArgumentError("--panels can't go with --nofigures");
    }
    figures = Figures::kOmit;
  }
  if (line.values.contains("paper")) return OfPaper(line, figures, out, errors);
  ASSIGN_OR_RETURN(std::vector<Source> sources,
                   ReadAndWarn(line.operands, errors));
  ASSIGN_OR_RETURN(
      std::vector<Source> recorded,
      line.operands.empty() ? sources : ReadSources(RecordedRuns()));
  return MakeReport(std::move(sources), std::move(recorded), figures);
}

absl::StatusOr<int> WriteReport(const CommandLine& line, std::ostream& out,
                                std::ostream& errors) {
  ASSIGN_OR_RETURN(Report report, Make(line, out, errors));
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
  return RunCommand(
      {kReportUsage, {{"out", "paper"}, {"nofigures", "panels"}}, WriteReport},
      arguments, out, errors);
}

}  // namespace streamlab::analysis
