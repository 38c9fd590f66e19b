#ifndef STREAMLAB_ANALYSIS_INPUT_SOURCE_H_
#define STREAMLAB_ANALYSIS_INPUT_SOURCE_H_

#include <string>
#include <vector>

#include "common/results/run.h"

namespace streamlab::analysis {

// One run. Nothing is ever pooled or compared across sources.
struct Source {
  std::string device;  // Its name in tables. No two sources share one.
  Run run;
};

// Names each run after its card, adding the driver and then a number where that
// is needed to tell runs apart.
std::vector<Source> NameSources(std::vector<Run> runs);

}  // namespace streamlab::analysis

#endif  // STREAMLAB_ANALYSIS_INPUT_SOURCE_H_
