#include "analysis/commands/report/paper_section.h"

#include <algorithm>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "analysis/commands/report/folding.h"
#include "analysis/figures/paper_figure.h"
#include "analysis/judge/mistyped_names.h"
#include "analysis/tables/claims.h"
#include "analysis/text/claim_result.h"
#include "common/base/status_macros.h"

namespace streamlab::analysis {

std::vector<Figure> PaperFigures(absl::Span<const Paper> papers,
                                 absl::Span<const StudyResults> studies,
                                 Figures wanted) {
  if (wanted == Figures::kOmit) return {};
  std::vector<Figure> figures;
  for (const Paper& paper : papers) {
    if (const std::optional<Figure> figure = PaperFigure(paper, studies)) {
      figures.push_back(*figure);
    }
  }
  return figures;
}

std::set<std::string> StemsOf(absl::Span<const Figure> figures) {
  std::set<std::string> stems;
  for (const Figure& figure : figures) stems.insert(figure.stem);
  return stems;
}

void AddClaims(const Table& claims, absl::Span<const Figure> figures,
               const Files& files, Document& page) {
  if (claims.lines.empty()) return;
  page.Heading(2, "Published claims", "claims");
  page.Paragraph(
      "",
      absl::StrCat(kVerdictMeanings,
                   " Each rule was written before its result was seen, unless "
                   "a note says otherwise. That band was chosen afterwards, "
                   "and makes no verdict milder. To run only one paper's "
                   "cases:"));
  page.Command("tools/bazel run //experiments/... -- --paper=NAME");
  page.Add(claims);
  for (const Figure& figure : figures) AddFigure(figure, files, page);
}

void AddUntestedPapers(absl::Span<const Paper> papers,
                       absl::Span<const Source> sources,
                       absl::Span<const StudyResults> studies, Document& page) {
  const auto imported = [](const Source& source) {
    return !source.run.Fact("imported_from").empty();
  };
  if (std::ranges::all_of(sources, imported)) return;
  std::vector<const Paper*> untested;
  for (const Paper& paper : papers) {
    const auto tests_it = [&](const Source& source) {
      return Tests(studies, source, paper);
    };
    if (std::ranges::none_of(sources, tests_it)) untested.push_back(&paper);
  }
  if (untested.empty()) return;
  page.BeginFold("Other papers that --paper=NAME can test");
  for (const Paper* paper : untested) {
    page.Paragraph("", absl::StrCat(paper->name, ": ", paper->source, "."));
  }
  page.EndFold();
}

absl::StatusOr<Report> MakePaperReport(std::vector<Source> sources,
                                       absl::Span<const Source> recorded,
                                       Figures figures, const Paper& paper) {
  ASSIGN_OR_RETURN(const std::vector<StudyResults> studies,
                   AnalyseInCurrentWords(sources));
  Report report;
  RETURN_IF_ERROR(CheckNames(sources, recorded, {paper}, report.warnings));
  const std::vector<Figure> described = PaperFigures({paper}, studies, figures);
  const Table claims =
      ClaimTable({paper}, studies, StemsOf(described), report.warnings);
  if (claims.lines.empty()) {
    return absl::NotFoundError("no run has the cases that test the paper " +
                               paper.name);
  }
  ASSIGN_OR_RETURN(report.files, DrawPages(described, figures));
  Document page(paper.source);
  AddClaims(claims, described, report.files, page);
  report.files["REPORT.md"] = page.Markdown();
  report.files["index.html"] = page.Html();
  return report;
}

}  // namespace streamlab::analysis
