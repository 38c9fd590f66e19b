// Says what each part of a run was measured with: its bus and its libraries.
// The parts of one card's run may come from different hosts.

#ifndef STREAMLAB_ANALYSIS_TABLES_SETUP_H_
#define STREAMLAB_ANALYSIS_TABLES_SETUP_H_

#include <string>

#include "absl/types/span.h"
#include "analysis/formats/table.h"
#include "analysis/judge/study_results.h"

namespace streamlab::analysis {

// Makes a line for each part of each run that recorded its bus or a library.
Table SetupTable(absl::Span<const Source> sources);

// Returns a sentence with the commit, the bus and the libraries of the study's
// cases in one run, or "" if the run recorded none of those. Another sentence
// follows for each of the study's parts that lacks some of its planned cases.
std::string SetupSentence(const StudyResults& study, const Source& source);

}  // namespace streamlab::analysis

#endif  // STREAMLAB_ANALYSIS_TABLES_SETUP_H_
