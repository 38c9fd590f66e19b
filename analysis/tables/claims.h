// Holds published claims against our runs.

#ifndef STREAMLAB_ANALYSIS_TABLES_CLAIMS_H_
#define STREAMLAB_ANALYSIS_TABLES_CLAIMS_H_

#include <set>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "analysis/formats/table.h"
#include "analysis/judge/study_results.h"
#include "common/presentation/papers.h"

namespace streamlab::analysis {

// A line for each claim of the papers that a run tested. `figures` are the
// stems of those that were drawn.
Table ClaimTable(absl::Span<const Paper> papers,
                 absl::Span<const StudyResults> studies,
                 const std::set<std::string>& figures,
                 std::vector<std::string>& warnings);

}  // namespace streamlab::analysis

#endif  // STREAMLAB_ANALYSIS_TABLES_CLAIMS_H_
