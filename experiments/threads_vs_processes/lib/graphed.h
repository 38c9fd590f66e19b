#ifndef STREAMLAB_EXPERIMENTS_THREADS_VS_PROCESSES_LIB_GRAPHED_H_
#define STREAMLAB_EXPERIMENTS_THREADS_VS_PROCESSES_LIB_GRAPHED_H_

#include "common/schedule/schedule.h"

namespace streamlab {

// Captures the kernel's launches once, and replays them as a graph. All copies
// of the result share that graph. It can't itself go into AsGraph.
Kernel Graphed(Kernel kernel);

}  // namespace streamlab

#endif  // STREAMLAB_EXPERIMENTS_THREADS_VS_PROCESSES_LIB_GRAPHED_H_
