// The tables of results.

#ifndef STREAMLAB_ANALYSIS_TABLES_STUDY_TABLES_H_
#define STREAMLAB_ANALYSIS_TABLES_STUDY_TABLES_H_

#include <string>
#include <vector>

#include "absl/types/span.h"
#include "analysis/formats/table.h"
#include "analysis/judge/study_results.h"

namespace streamlab::analysis {

inline constexpr size_t kMaxExtraColumns = 64;

// Every case. Those without a time refer to a note that gives the reason.
Table ResultTable(const StudyResults& study);

// Every case at full precision, with up to kMaxExtraColumns metrics and labels.
std::string ResultCsv(const StudyResults& study,
                      std::vector<std::string>& warnings);

// The cases that each study names as explaining its finding. It has no lines if
// none of them was timed.
Table HeadlineTable(absl::Span<const StudyResults> studies);

}  // namespace streamlab::analysis

#endif  // STREAMLAB_ANALYSIS_TABLES_STUDY_TABLES_H_
