// Answers the report's questions from the studies' templates.

#ifndef STREAMLAB_ANALYSIS_TEXT_ANSWERS_H_
#define STREAMLAB_ANALYSIS_TEXT_ANSWERS_H_

#include <string>
#include <vector>

#include "absl/types/span.h"
#include "analysis/judge/study_results.h"

namespace streamlab::analysis {

// One study's answer to a question.
struct Answer {
  const StudyResults* study = nullptr;
  const Source* source = nullptr;
  // Empty if the study is only evidence. It ends with any caveat, and with any
  // other run for which it doesn't hold.
  std::string text;
  bool is_recorded = false;  // Whether `source` is one of `recorded`.
  // An earlier run that has the data but can't settle the answer, if there is
  // one, and the reason.
  const Source* passed_over = nullptr;
  std::string doubt;
};

// Returns each study's answer to a question, starting with the study that has
// the most to say. Each answers from the first run that settles it, and
// otherwise from the one that settles most. `recorded` are the studies of other
// runs, which answer only what `studies` measured and can't settle.
std::vector<Answer> AnswersTo(const std::string& question,
                              absl::Span<const StudyResults> studies,
                              std::vector<std::string>& warnings,
                              absl::Span<const StudyResults> recorded = {});

}  // namespace streamlab::analysis

#endif  // STREAMLAB_ANALYSIS_TEXT_ANSWERS_H_
