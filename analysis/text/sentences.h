// Fills a study's templates with its numbers. docs/presentation.md has the
// syntax.

#ifndef STREAMLAB_ANALYSIS_TEXT_SENTENCES_H_
#define STREAMLAB_ANALYSIS_TEXT_SENTENCES_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "analysis/judge/study_results.h"
#include "common/presentation/sentence.h"

namespace streamlab::analysis {

// Fills one template. The error is NotFound if the data is missing, and
// InvalidArgument if `text` is malformed. Where a condition fails, the result
// says that this card differs. Where the run can't settle one, the result says
// that and why, and draws no conclusion.
absl::StatusOr<std::string> Fill(const StudyResults& study,
                                 const Source& source, std::string_view text);

// Returns those of `templates` that the run has the data for.
std::vector<Sentence> FilledSentences(const StudyResults& study,
                                      const Source& source,
                                      absl::Span<const std::string> templates);

// Joins the sentences that can be filled. Malformed ones add to `warnings`.
std::string FillAll(const StudyResults& study, const Source& source,
                    absl::Span<const std::string> templates,
                    std::vector<std::string>& warnings);

// Returns the declared finding or, if none of it can be filled, a plain
// summary.
std::string Finding(const StudyResults& study,
                    const StudyResults::InRun& in_run,
                    std::vector<std::string>& warnings);

}  // namespace streamlab::analysis

#endif  // STREAMLAB_ANALYSIS_TEXT_SENTENCES_H_
