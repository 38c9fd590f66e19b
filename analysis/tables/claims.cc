#include "analysis/tables/claims.h"

#include <algorithm>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "analysis/text/claim_result.h"
#include "analysis/text/placeholders.h"
#include "common/presentation/overload.h"

namespace streamlab::analysis {
namespace {

// Adds `text` to the notes unless it is there, and returns its number.
std::string MarkFor(const std::string& text, std::vector<std::string>& notes) {
  if (text.empty()) return "";
  if (std::ranges::count(notes, text) == 0) notes.push_back(text);
  return absl::StrCat(" [", std::ranges::find(notes, text) - notes.begin() + 1,
                      "]");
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
  table.columns.push_back({"evidence"});
  std::vector<std::string> remarks;
  for (const Paper& paper : papers) {
    if (std::ranges::none_of(sources, [&](const Source* source) {
          return Tests(studies, *source, paper);
        })) {
      continue;
    }
    const size_t first_line = table.lines.size();
    for (const Claim& claim : paper.claims) {
      Table::Line line = {{absl::StrCat(paper.name, ", ", claim.figure),
                           claim.text, claim.theirs, RuleOf(claim)},
                          table.lines.size() == first_line};
      for (const Source* source : sources) {
        const absl::StatusOr<OurValue> ours = Ours(studies, *source, claim);
        line.cells.push_back(ours.ok() ? Judgement(claim, ours->estimate) +
                                             MarkFor(ours->caveat, remarks)
                             : RestsOnOverload(ours.status())
                                 ? kOverloaded +
                                       MarkFor(kOverloadedClaim, remarks)
                                 : "not run");
        if (absl::IsInvalidArgument(ours.status())) {
          warnings.push_back(
              absl::StrCat("a claim of ", paper.name,
                           " can't be tested: ", ours.status().message()));
        }
      }
      line.cells[2] += MarkFor(UnreadValueNote(claim), remarks);
      line.cells[3] += MarkFor(claim.changed, remarks);
      const bool drawn = figures.contains(StemOf(paper));
      line.cells.emplace_back(drawn ? "figure" : "");
      if (drawn) line.link = "#figure." + StemOf(paper);
      table.lines.push_back(line);
    }
    table.notes.push_back(absl::StrCat(
        paper.name, ": ", paper.source, ". Measured on: ", paper.card, ".",
        paper.note.empty() ? "" : " ", paper.note));
  }
  for (size_t i = 0; i < remarks.size(); ++i) {
    table.notes.insert(table.notes.begin() + static_cast<ptrdiff_t>(i),
                       absl::StrCat("[", i + 1, "] ", remarks[i]));
  }
  table.DropEmptyColumns();
  return table;
}

}  // namespace streamlab::analysis
