// Describes a study's main figure, from its declaration and the shape of its
// data.

#ifndef STREAMLAB_ANALYSIS_FIGURES_STUDY_FIGURE_H_
#define STREAMLAB_ANALYSIS_FIGURES_STUDY_FIGURE_H_

#include <optional>
#include <string>
#include <vector>

#include "analysis/figures/figure.h"
#include "analysis/figures/palette.h"
#include "analysis/judge/study_results.h"

namespace streamlab::analysis {

inline constexpr size_t kMaxPanels = 12;

// Returns the most panels that a figure may have. Two runs stand side by side,
// and so get twice the room.
inline size_t PanelLimit(const StudyResults& study) {
  return study.runs.size() > 1 ? 2 * kMaxPanels : kMaxPanels;
}

// Returns the words of a caption that give the study's centre, if it has one.
std::string UnlessShown(const StudyResults& study);

// Describes the study's figure, or returns nothing if no case has anything to
// plot.
std::optional<Figure> StudyFigure(const StudyResults& study,
                                  const Palette& palette,
                                  std::vector<std::string>& warnings);

// Returns only the panels that the study declares and has the cases for.
std::vector<Panel> DeclaredPanels(const StudyResults& study,
                                  const Palette& palette);

// Returns the line above a figure of the study. It gives the language if there
// is only one, and the baseline if the figure shows it or a speed-up.
std::string HeadingOf(const StudyResults& study, const Figure& figure);

// Returns a sentence for the caption, with a space in front, if a panel names
// overloaded cases.
std::string OverloadCaption(const Figure& figure);

}  // namespace streamlab::analysis

#endif  // STREAMLAB_ANALYSIS_FIGURES_STUDY_FIGURE_H_
