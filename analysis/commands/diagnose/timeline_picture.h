#ifndef STREAMLAB_ANALYSIS_COMMANDS_DIAGNOSE_TIMELINE_PICTURE_H_
#define STREAMLAB_ANALYSIS_COMMANDS_DIAGNOSE_TIMELINE_PICTURE_H_

#include <string>

#include "common/diagnosis/diagnosis.h"
#include "common/timeline/timeline.h"

namespace streamlab::analysis {

// An SVG of the middle step as traced and, below it on the same time axis, as
// predicted after the best cures. A cold start is left out. Its size is
// bounded, and it holds no text from the trace.
std::string DrawTimelines(const Timeline& traced,
                          const diagnosis::Diagnosis& found);

}  // namespace streamlab::analysis

#endif  // STREAMLAB_ANALYSIS_COMMANDS_DIAGNOSE_TIMELINE_PICTURE_H_
