// Describes the figures of quantities that cases plotted against time.

#ifndef STREAMLAB_ANALYSIS_FIGURES_CURVES_H_
#define STREAMLAB_ANALYSIS_FIGURES_CURVES_H_

#include <optional>
#include <string>
#include <vector>

#include "analysis/figures/figure.h"
#include "analysis/figures/palette.h"
#include "analysis/judge/study_results.h"

namespace streamlab::analysis {

// Returns a panel with a line for each of `rows`. It sets `cut` if it leaves
// some out.
Panel CurvePanel(const StudyResults& study, const Rows& rows,
                 const ColumnInfo& quantity, const Palette& palette, bool& cut);

// Describes a figure with a panel for each of the study's `curves` in each run.
// A panel has a line for each case that plotted something.
std::optional<Figure> CurveFigure(const StudyResults& study,
                                  const Palette& palette,
                                  std::vector<std::string>& warnings);

}  // namespace streamlab::analysis

#endif  // STREAMLAB_ANALYSIS_FIGURES_CURVES_H_
