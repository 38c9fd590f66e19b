#ifndef STREAMLAB_ANALYSIS_FIGURES_TIMELINES_H_
#define STREAMLAB_ANALYSIS_FIGURES_TIMELINES_H_

#include <optional>

#include "analysis/figures/figure.h"
#include "analysis/judge/study_results.h"

namespace streamlab::analysis {

// A panel for each case that has a traced timeline, with a lane for each
// stream. Cases of one point share a time scale.
std::optional<Figure> PlanTimelines(const StudyResults& study);

// A panel for each case that the study names in `block_timelines`, with lanes
// for each SM.
std::optional<Figure> PlanBlockTimelines(const StudyResults& study);

}  // namespace streamlab::analysis

#endif  // STREAMLAB_ANALYSIS_FIGURES_TIMELINES_H_
