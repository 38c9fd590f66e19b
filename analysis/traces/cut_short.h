// A file that is cut short holds more of one side than of the other. PyTorch
// writes all of the host's operators first, so the card would seem idle from
// where its records end.

#ifndef STREAMLAB_ANALYSIS_TRACES_CUT_SHORT_H_
#define STREAMLAB_ANALYSIS_TRACES_CUT_SHORT_H_

#include <string>

#include "common/timeline/timeline.h"

namespace streamlab::analysis {

// Leaves the whole steps for which the host and the card were both recorded,
// or that period of the trace if no step is whole. Returns a note that says so.
// `timeline` is sorted and has an operation, but may be left with none.
// `only_card` says that its process launched on no other card.
std::string KeepRecordedPeriod(bool only_card, Timeline& timeline);

}  // namespace streamlab::analysis

#endif  // STREAMLAB_ANALYSIS_TRACES_CUT_SHORT_H_
