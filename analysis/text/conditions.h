// Holds a sentence's conditions against one run. A condition is met or failed
// only if its whole interval is, in cases that nothing disturbed.

#ifndef STREAMLAB_ANALYSIS_TEXT_CONDITIONS_H_
#define STREAMLAB_ANALYSIS_TEXT_CONDITIONS_H_

#include <string>

#include "absl/status/statusor.h"
#include "analysis/judge/study_results.h"
#include "common/presentation/sentence.h"

namespace streamlab::analysis {

struct Support {
  // In rising order of what decides a sentence with several conditions.
  enum class Kind { kHolds, kUnsettled, kFails };

  Kind kind = Kind::kHolds;
  std::string condition;  // "speedup streams is at most 1.1", if unsettled.
  std::string reason;     // Why it is unsettled, or how it fails.
};

// The errors are NotFound and InvalidArgument, as for a placeholder.
absl::StatusOr<Support> SupportFor(const StudyResults& study,
                                   const Source& source,
                                   const Sentence& sentence);

}  // namespace streamlab::analysis

#endif  // STREAMLAB_ANALYSIS_TEXT_CONDITIONS_H_
