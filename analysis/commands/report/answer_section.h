// The section that the report opens with: each question, its answers, a figure,
// the key lines of its example, and the studies that say more.

#ifndef STREAMLAB_ANALYSIS_COMMANDS_REPORT_ANSWER_SECTION_H_
#define STREAMLAB_ANALYSIS_COMMANDS_REPORT_ANSWER_SECTION_H_

#include <optional>
#include <vector>

#include "absl/types/span.h"
#include "analysis/commands/report/report.h"
#include "analysis/figures/figure.h"
#include "analysis/formats/document.h"
#include "analysis/text/answers.h"
#include "common/presentation/questions.h"

namespace streamlab::analysis {

struct AnsweredQuestion {
  const Question* question = nullptr;
  std::vector<Answer> answers;
  std::optional<Figure> figure;
};

// Adds the section. `report` must have the figures' files already, and gets a
// warning for each example whose key lines can't be read.
void AddAnswers(absl::Span<const AnsweredQuestion> answered,
                absl::Span<const Source> sources, Document& page,
                Report& report);

}  // namespace streamlab::analysis

#endif  // STREAMLAB_ANALYSIS_COMMANDS_REPORT_ANSWER_SECTION_H_
