#include "analysis/tables/claims.h"

#include <algorithm>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "analysis/text/placeholders.h"
#include "common/base/status_macros.h"
#include "common/presentation/columns.h"

namespace streamlab::analysis {
namespace {

absl::StatusOr<double> Ours(const Claim& claim, const StudyResults& study,
                            const Source& source) {
  ASSIGN_OR_RETURN(const Placeholder value, ParsePlaceholder(claim.value));
  if (claim.over.empty()) return NumberOf(study, source, value);
  ASSIGN_OR_RETURN(const Placeholder over, ParsePlaceholder(claim.over));
  return NumberOf(study, source, value, over);
}

std::string Rule(const Claim& claim) {
  if (!claim.at_most) return absl::StrCat("at least ", *claim.at_least);
  if (!claim.at_least) return absl::StrCat("at most ", *claim.at_most);
  return absl::StrCat(*claim.at_least, " to ", *claim.at_most);
}

std::string Judgement(const Claim& claim, double ours) {
  return absl::StrCat(
      FormatMetric("", ours), ": ",
      claim.Admits(ours) ? "reproduced" : "differs on this card");
}

// Where the evidence is: the block timelines if there are any.
Table::Hyperlink Evidence(const StudyResults& study,
                          const std::set<std::string>& figures) {
  const std::string stem = study.Stem();
  for (const std::string& figure : {stem + ".blocks", stem}) {
    if (figures.contains(figure)) {
      return {study.info.name, absl::StrCat("#figure.", figure)};
    }
  }
  return {study.info.name, "#" + stem};
}

}  // namespace

Table ClaimTable(absl::Span<const Paper> papers,
                 absl::Span<const StudyResults> studies,
                 const std::set<std::string>& figures,
                 std::vector<std::string>& warnings) {
  const std::vector<const Source*> sources = SourcesOf(studies);
  Table table = {.columns = {{"paper"}, {"claim"}, {"theirs"}, {"rule"}}};
  for (const Source* source : sources) {
    table.columns.push_back({"on " + source->device});
  }
  if (sources.empty()) table.columns.push_back({"result"});
  table.columns.push_back({"our figure"});
  for (const Paper& paper : papers) {
    for (const Claim& claim : paper.claims) {
      Table::Line line = {{absl::StrCat(paper.name, ", ", claim.figure),
                           claim.text, claim.theirs, Rule(claim)},
                          &claim == paper.claims.data()};
      const auto study =
          std::ranges::find(studies, claim.study, &StudyResults::Title);
      Table::Hyperlink evidence;
      for (const Source* source : sources) {
        const absl::StatusOr<double> ours = study == studies.end()
                                                ? absl::NotFoundError("")
                                                : Ours(claim, *study, *source);
        line.cells.push_back(ours.ok() ? Judgement(claim, *ours) : "not run");
        if (ours.ok()) evidence = Evidence(*study, figures);
        if (absl::IsInvalidArgument(ours.status())) {
          warnings.push_back(
              absl::StrCat("a claim of ", paper.name,
                           " can't be tested: ", ours.status().message()));
        }
      }
      if (sources.empty()) line.cells.emplace_back("not run");
      line.cells.push_back(evidence.text);
      line.link = evidence.target;
      table.lines.push_back(line);
    }
    table.notes.push_back(absl::StrCat(
        paper.name, ": ", paper.source, ". Measured on: ", paper.card, ".",
        paper.note.empty() ? "" : " ", paper.note));
  }
  table.DropEmptyColumns();
  return table;
}

}  // namespace streamlab::analysis
