// Describes the figure that stands beside a question's answers.

#ifndef STREAMLAB_ANALYSIS_FIGURES_ANSWER_FIGURE_H_
#define STREAMLAB_ANALYSIS_FIGURES_ANSWER_FIGURE_H_

#include <optional>
#include <string>

#include "absl/types/span.h"
#include "analysis/figures/figure.h"
#include "analysis/figures/palette.h"
#include "analysis/judge/study_results.h"
#include "analysis/text/answers.h"

namespace streamlab::analysis {

// Gathers the panels and curves whose `beside` is `question`, in the order of
// `answers`. A study's are of one run: that of its first answer, unless that is
// a recorded one. Only studies among `drawn` count. It returns nothing if no
// such panel has cases.
std::optional<Figure> AnswerFigure(const std::string& question,
                                   absl::Span<const Answer> answers,
                                   absl::Span<const StudyResults> drawn,
                                   const Palette& palette);

}  // namespace streamlab::analysis

#endif  // STREAMLAB_ANALYSIS_FIGURES_ANSWER_FIGURE_H_
