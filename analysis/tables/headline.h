// The short table of the cases that the studies name in `headline`.

#ifndef STREAMLAB_ANALYSIS_TABLES_HEADLINE_H_
#define STREAMLAB_ANALYSIS_TABLES_HEADLINE_H_

#include "absl/types/span.h"
#include "analysis/formats/table.h"
#include "analysis/judge/study_results.h"

namespace streamlab::analysis {

// Makes a line for each such case, all in words, with a column for each run.
// Those in PyTorch come first. A cell says what is weak about its number. The
// table has no lines if none of the cases was timed.
Table HeadlineTable(absl::Span<const StudyResults> studies);

}  // namespace streamlab::analysis

#endif  // STREAMLAB_ANALYSIS_TABLES_HEADLINE_H_
