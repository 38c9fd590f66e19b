// Makes the tables of results from a study's rows, for the report and for the
// terminal.

#ifndef STREAMLAB_ANALYSIS_TABLES_STUDY_TABLES_H_
#define STREAMLAB_ANALYSIS_TABLES_STUDY_TABLES_H_

#include <string>
#include <vector>

#include "analysis/formats/table.h"
#include "analysis/judge/study_results.h"

namespace streamlab::analysis {

inline constexpr size_t kMaxExtraColumns = 64;

// Lists every case. Those without a time refer to a note that gives the reason.
Table ResultTable(const StudyResults& study);

// Lists every case of a study of one run, narrowly enough for a terminal. It
// has no intervals, and its axes and metrics go by their short names. A case
// without a time has the reason as its line's remark.
Table BriefTable(const StudyResults& study);

// Lists every case at full precision, with up to kMaxExtraColumns metrics and
// labels.
std::string ResultCsv(const StudyResults& study,
                      std::vector<std::string>& warnings);

}  // namespace streamlab::analysis

#endif  // STREAMLAB_ANALYSIS_TABLES_STUDY_TABLES_H_
