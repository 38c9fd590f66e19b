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
  bool is_recorded = false;    // Whether `source` is one of `recorded`.
  bool is_of_pytorch = false;  // Whether it is from `pytorch_answers`.
  // An earlier run that has the data but can't settle the answer, if there is
  // one, and the reason.
  const Source* passed_over = nullptr;
  std::string doubt;
};

// Returns each study's answers to a question. Those for PyTorch come first, and
// within each kind, that of the study with the most to say. Each is from the
// first run that settles it, and otherwise from the one that settles most.
// A run with few samples gives way to one of the same preset that has enough.
// `recorded` are the studies of other runs. They answer what `studies` measured
// and can't settle, and for PyTorch also what `studies` left out. An answer for
// PyTorch is left out whole if no run has the cases of its first sentence,
// and leaves out any later sentence that would quote a number from few samples.
std::vector<Answer> AnswersTo(const std::string& question,
                              absl::Span<const StudyResults> studies,
                              std::vector<std::string>& warnings,
                              absl::Span<const StudyResults> recorded = {});

}  // namespace streamlab::analysis

#endif  // STREAMLAB_ANALYSIS_TEXT_ANSWERS_H_
