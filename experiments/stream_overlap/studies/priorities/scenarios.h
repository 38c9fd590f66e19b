// The scenarios of priorities.cc, each in the file of its name.

#ifndef STREAMLAB_EXPERIMENTS_STREAM_OVERLAP_STUDIES_PRIORITIES_SCENARIOS_H_
#define STREAMLAB_EXPERIMENTS_STREAM_OVERLAP_STUDIES_PRIORITIES_SCENARIOS_H_

#include "common/harness/point.h"

namespace streamlab {

void DefineNullStream(Point& point);
void DefineStarvation(Point& point);
void DefineUrgentKernel(Point& point);
void DefineSmallCopy(Point& point);

}  // namespace streamlab

#endif  // STREAMLAB_EXPERIMENTS_STREAM_OVERLAP_STUDIES_PRIORITIES_SCENARIOS_H_
