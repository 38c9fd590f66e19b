#include "analysis/figures/pages.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_cat.h"

namespace streamlab::analysis {
namespace {

// Of a row's title, ticks and label, as in draw.py.
constexpr double kLabelInches = 0.65;
// This leaves room for a legend and a caption.
constexpr double kPageInches = 7.6;

}  // namespace

double PlotInches(const Panel& panel) {
  const double note_inches = panel.note.empty() ? 0 : 0.25;
  if (panel.row_inches == 0) return 2 + note_inches;
  const double rows = panel.y.range ? panel.y.range->high + 1 : 0;
  return std::min(0.1 + note_inches + panel.row_inches * rows,
                  kPageInches - kLabelInches);
}

std::vector<Figure> Paginate(const Figure& figure) {
  std::vector<Figure> pages;
  double used_inches = kPageInches;
  for (auto row = figure.panels.begin(); row != figure.panels.end();) {
    const auto end =
        std::ranges::next(row, figure.columns, figure.panels.end());
    const double inches = kLabelInches + PlotInches(*std::ranges::max_element(
                                             row, end, {}, PlotInches));
    if (used_inches + inches > kPageInches) {
      const bool first = pages.empty();
      pages.push_back({first ? figure.stem
                             : absl::StrCat(figure.stem, ".", pages.size() + 1),
                       first ? figure.caption : "Continued. " + figure.caption,
                       figure.columns});
      pages.back().heading = figure.heading;
      used_inches = 0;
    }
    pages.back().panels.insert(pages.back().panels.end(), row, end);
    used_inches += inches;
    row = end;
  }
  return pages;
}

std::vector<Figure> PanelsAlone(const Figure& figure) {
  std::vector<Figure> alone;
  alone.reserve(figure.panels.size());
  for (const Panel& panel : figure.panels) {
    alone.push_back(
        {.stem = absl::StrCat(figure.stem, ".panel", alone.size() + 1),
         .panels = {panel},
         .narrow = true,
         .heading = figure.heading});
  }
  return alone;
}

}  // namespace streamlab::analysis
