// Puts the report together from the studies' findings, tables and figures.

#ifndef STREAMLAB_ANALYSIS_COMMANDS_REPORT_REPORT_H_
#define STREAMLAB_ANALYSIS_COMMANDS_REPORT_REPORT_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "analysis/formats/publish.h"
#include "analysis/judge/study_results.h"
#include "common/presentation/papers.h"
#include "common/presentation/questions.h"

namespace streamlab::analysis {

// Studies after this many get no figures, which take most of a second each.
inline constexpr size_t kMaxDrawnStudies = 40;

// A report's files, before they are written.
struct Report {
  Files files;
  std::vector<std::string> warnings;  // Besides those of the runs.
};

// Which figures a report gets. kWithPanels also draws each panel alone.
enum class Figures { kDraw, kOmit, kWithPanels };

// Makes every file of the report. A study's own file, where there is one,
// replaces the words in run.json. The bytes depend on those and on the runs'
// content alone. The `recorded` runs show which names the studies have, and
// give the answers that `sources` measured but can't settle. A mistyped name in
// a paper's or a study's file is an error.
absl::StatusOr<Report> MakeReport(std::vector<Source> sources,
                                  std::vector<Source> recorded,
                                  Figures figures);

// Makes the report with only these questions and papers.
absl::StatusOr<Report> MakeReport(std::vector<Source> sources, Figures figures,
                                  const std::vector<Question>& questions,
                                  const std::vector<Paper>& papers,
                                  std::vector<Source> recorded = {});

}  // namespace streamlab::analysis

#endif  // STREAMLAB_ANALYSIS_COMMANDS_REPORT_REPORT_H_
