// Describes the figure that puts a paper's results beside ours.

#ifndef STREAMLAB_ANALYSIS_FIGURES_PAPER_FIGURE_H_
#define STREAMLAB_ANALYSIS_FIGURES_PAPER_FIGURE_H_

#include <optional>

#include "absl/types/span.h"
#include "analysis/figures/figure.h"
#include "analysis/judge/study_results.h"
#include "common/presentation/papers.h"

namespace streamlab::analysis {

// The figure has the paper's timelines, and its values beside those of each
// run. The values are its series, or its claims if the series have none of its
// values. There is no figure if no run tests the paper.
std::optional<Figure> PaperFigure(const Paper& paper,
                                  absl::Span<const StudyResults> studies);

}  // namespace streamlab::analysis

#endif  // STREAMLAB_ANALYSIS_FIGURES_PAPER_FIGURE_H_
