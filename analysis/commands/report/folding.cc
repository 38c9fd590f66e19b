#include "analysis/commands/report/folding.h"

#include <algorithm>
#include <iterator>
#include <string>
#include <vector>

#include "analysis/figures/drawing.h"
#include "analysis/figures/pages.h"
#include "analysis/text/units.h"

namespace streamlab::analysis {

absl::StatusOr<Files> DrawPages(absl::Span<const Figure> figures,
                                Figures wanted) {
  std::vector<Figure> drawn;
  for (const Figure& figure : figures) {
    std::ranges::move(Paginate(figure), std::back_inserter(drawn));
    if (wanted != Figures::kWithPanels) continue;
    std::ranges::move(PanelsAlone(figure), std::back_inserter(drawn));
  }
  return Draw(drawn);
}

void AddFigure(const Figure& figure, const Files& files, Document& page) {
  const std::vector<Figure> pages = Paginate(figure);
  for (size_t i = 0; i < pages.size(); ++i) {
    if (i == 1) page.BeginFold("More panels");
    const std::string name = "figures/" + pages[i].stem;
    page.Image(name + ".svg", files.at(name + ".svg"), pages[i].caption,
               "figure." + pages[i].stem);
    page.Links("This figure as", {{"PDF", name + ".pdf", /*html_only=*/true}});
  }
  if (pages.size() > 1) page.EndFold();
}

void AddFolded(const Table& table, Document& page) {
  constexpr size_t kMostUnfoldedLines = 20;
  const bool folded = table.lines.size() > kMostUnfoldedLines;
  if (folded) {
    page.BeginFold("The table of " + Count(table.lines.size(), "row"));
  }
  page.Add(table);
  if (folded) page.EndFold();
}

}  // namespace streamlab::analysis
