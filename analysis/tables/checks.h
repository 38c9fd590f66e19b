// The tables that say how far the results can be trusted. One with no lines has
// nothing to show.

#ifndef STREAMLAB_ANALYSIS_TABLES_CHECKS_H_
#define STREAMLAB_ANALYSIS_TABLES_CHECKS_H_

#include <string>

#include "absl/types/span.h"
#include "analysis/formats/table.h"
#include "analysis/judge/study_results.h"

namespace streamlab::analysis {

// Lists what each run recorded of its machine and build, with a column for each
// of its folders.
Table ProvenanceTable(absl::Span<const Source> sources);

// Counts the verdicts of the controls, with a line for each study of each run.
Table ControlTable(absl::Span<const StudyResults> studies);

struct FloorReport {
  std::string summary;  // Empty if the study has no floor.
  Table flagged;        // Floors more than kFloorTolerance above their ceiling.
};

FloorReport CheckFloors(const StudyResults& study);

}  // namespace streamlab::analysis

#endif  // STREAMLAB_ANALYSIS_TABLES_CHECKS_H_
