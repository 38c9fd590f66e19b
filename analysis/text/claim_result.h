// Holds a published claim against one run.

#ifndef STREAMLAB_ANALYSIS_TEXT_CLAIM_RESULT_H_
#define STREAMLAB_ANALYSIS_TEXT_CLAIM_RESULT_H_

#include <string>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "analysis/judge/study_results.h"
#include "common/presentation/papers.h"

namespace streamlab::analysis {

struct OurValue {
  Estimate estimate;
  std::string caveat;  // May be empty.
};

// `value` over `over` in that "experiment/study" of one run. The errors are
// those of a placeholder.
absl::StatusOr<OurValue> Ours(absl::Span<const StudyResults> studies,
                              const Source& source, const std::string& study,
                              const std::string& value,
                              const std::string& over);

inline absl::StatusOr<OurValue> Ours(absl::Span<const StudyResults> studies,
                                     const Source& source, const Claim& claim) {
  return Ours(studies, source, claim.study, claim.value, claim.over);
}

// Whether the run measured the cases of any of the paper's claims.
bool Tests(absl::Span<const StudyResults> studies, const Source& source,
           const Paper& paper);

// What the names of its figure's files start with.
std::string StemOf(const Paper& paper);

// "at least 1.8".
std::string RuleOf(const Claim& claim);

inline constexpr char kVerdictMeanings[] =
    "A claim is \"reproduced\" if our median meets its rule and lies in their "
    "range, or within four fifths to five quarters of their value. It is "
    "\"same direction\" if it only meets the rule, and a \"stand-in\" if the "
    "workload or the method is not theirs.";

inline constexpr char kOverloadedClaim[] =
    "The claim needs a case whose queue of requests never drained. Its "
    "latencies would only measure the run's length, so there is no verdict.";

// Says so if `theirs` has a number that gives no band. Otherwise it is empty.
std::string UnreadValueNote(const Claim& claim);

// "1.41 (1.39–1.44): same direction". papers/README.md has the verdicts.
std::string Judgement(const Claim& claim, const Estimate& ours);

}  // namespace streamlab::analysis

#endif  // STREAMLAB_ANALYSIS_TEXT_CLAIM_RESULT_H_
