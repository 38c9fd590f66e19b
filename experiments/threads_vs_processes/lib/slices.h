#ifndef STREAMLAB_EXPERIMENTS_THREADS_VS_PROCESSES_LIB_SLICES_H_
#define STREAMLAB_EXPERIMENTS_THREADS_VS_PROCESSES_LIB_SLICES_H_

#include "common/harness/point.h"
#include "experiments/threads_vs_processes/lib/progress.h"

namespace streamlab {

// Reports one worker's pauses and slice_ms, which is its whole run if it never
// paused, and plots its running time. If it paused again and again, it also
// reports pause_ms and switch_ms, taking the `workers` to go round in turn.
void ReportSlices(const Progress& progress, int workers, PlainRun& run);

}  // namespace streamlab

#endif  // STREAMLAB_EXPERIMENTS_THREADS_VS_PROCESSES_LIB_SLICES_H_
