// Describes the figures that show what ran when, by stream or by SM.

#ifndef STREAMLAB_ANALYSIS_FIGURES_TIMELINES_H_
#define STREAMLAB_ANALYSIS_FIGURES_TIMELINES_H_

#include <optional>
#include <vector>

#include "analysis/figures/figure.h"
#include "analysis/judge/study_results.h"

namespace streamlab::analysis {

// Returns a panel for each of `rows` that has a traced timeline, with a lane
// for each stream. The panels share a time scale, or if their lengths are far
// apart, those of each point do. A case that several runs have is drawn once.
// It sets `cut` if it leaves any other out.
std::vector<Panel> StreamPanels(const StudyResults& study, Rows rows,
                                bool& cut);

// Does the same for the rows that have stamped their thread blocks, with lanes
// for each SM.
std::vector<Panel> BlockPanels(const StudyResults& study, Rows rows, bool& cut);

// Describes the timelines of the cases that the study names in `timelines`, or
// of all if it names none.
std::optional<Figure> TimelineFigure(const StudyResults& study);

// Describes the thread blocks of the cases that the study names in
// `block_timelines`.
std::optional<Figure> BlockTimelineFigure(const StudyResults& study);

}  // namespace streamlab::analysis

#endif  // STREAMLAB_ANALYSIS_FIGURES_TIMELINES_H_
