// The report's section on published claims, which can also stand alone.

#ifndef STREAMLAB_ANALYSIS_COMMANDS_REPORT_PAPER_SECTION_H_
#define STREAMLAB_ANALYSIS_COMMANDS_REPORT_PAPER_SECTION_H_

#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "analysis/commands/report/report.h"
#include "analysis/figures/figure.h"
#include "analysis/formats/document.h"

namespace streamlab::analysis {

// Describes a figure for each paper that a run tests.
std::vector<Figure> PaperFigures(absl::Span<const Paper> papers,
                                 absl::Span<const StudyResults> studies,
                                 Figures wanted);

std::set<std::string> StemsOf(absl::Span<const Figure> figures);

// Adds the table of claims and the papers' figures, or nothing if `claims` is
// empty.
void AddClaims(const Table& claims, absl::Span<const Figure> figures,
               const Files& files, Document& page);

void AddUntestedPapers(absl::Span<const Paper> papers,
                       absl::Span<const Source> sources,
                       absl::Span<const StudyResults> studies, Document& page);

// Makes a report of only that paper's claims and figure. The error is NotFound
// if no run tests it. The `recorded` runs only show which names the studies
// have.
absl::StatusOr<Report> MakePaperReport(std::vector<Source> sources,
                                       absl::Span<const Source> recorded,
                                       Figures figures, const Paper& paper);

}  // namespace streamlab::analysis

#endif  // STREAMLAB_ANALYSIS_COMMANDS_REPORT_PAPER_SECTION_H_
