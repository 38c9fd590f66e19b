// Chooses each study's figures from its declaration and the shape of its data.

#ifndef STREAMLAB_ANALYSIS_FIGURES_FIGURE_PLAN_H_
#define STREAMLAB_ANALYSIS_FIGURES_FIGURE_PLAN_H_

#include <optional>
#include <string>
#include <vector>

#include "analysis/figures/figure.h"
#include "analysis/figures/palette.h"
#include "analysis/judge/study_results.h"

namespace streamlab::analysis {

inline constexpr size_t kMaxPanels = 12;

// Two runs stand side by side, and so get twice the room.
inline size_t PanelLimit(const StudyResults& study) {
  return study.parts.size() > 1 ? 2 * kMaxPanels : kMaxPanels;
}

// For a caption: the study's centre, if it has one.
std::string UnlessShown(const StudyResults& study);

// Nothing if no case has anything to plot.
std::optional<Figure> PlanFigure(const StudyResults& study,
                                 const Palette& palette,
                                 std::vector<std::string>& warnings);

// A sentence for the caption, with a space in front, if a panel names
// overloaded cases.
std::string OverloadCaption(const Figure& figure);

}  // namespace streamlab::analysis

#endif  // STREAMLAB_ANALYSIS_FIGURES_FIGURE_PLAN_H_
