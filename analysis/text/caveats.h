#ifndef STREAMLAB_ANALYSIS_TEXT_CAVEATS_H_
#define STREAMLAB_ANALYSIS_TEXT_CAVEATS_H_

#include <cstddef>
#include <string>

#include "absl/types/span.h"
#include "analysis/judge/study_results.h"
#include "common/presentation/sentence.h"

namespace streamlab::analysis {

// A number that rests on fewer samples than this says so.
inline constexpr size_t kEnoughSamples = 10;

// A sentence that says what is weak about these cases, or "" if nothing is.
std::string Caveat(const Rows& rows);

// Returns the same for the cases that `templates` quote, with a space in front.
// It also says if the times that they compare were not interleaved.
std::string CaveatAfter(const StudyResults& study, const Source& source,
                        absl::Span<const std::string> templates);

// Returns whether `templates` rest on a case with fewer than kEnoughSamples
// samples, if only in a condition.
bool RestsOnFewSamples(const StudyResults& study, const Source& source,
                       absl::Span<const std::string> templates);

// Returns whether the sentence prints a number from a case with fewer than
// kEnoughSamples samples. Its conditions print nothing, and so don't count.
bool QuotesFewSamples(const StudyResults& study, const Source& source,
                      const Sentence& sentence);

}  // namespace streamlab::analysis

#endif  // STREAMLAB_ANALYSIS_TEXT_CAVEATS_H_
