#ifndef STREAMLAB_EXPERIMENTS_THREADS_VS_PROCESSES_LIB_TRAINING_METRICS_H_
#define STREAMLAB_EXPERIMENTS_THREADS_VS_PROCESSES_LIB_TRAINING_METRICS_H_

#include <vector>

#include "common/harness/point.h"

namespace streamlab {

// Which of a thread's waits tell that its models have finished.
enum class Finishes {
  kAtOnce,  // Its last wait, for all of them.
  kInTurn,  // Each model has as many waits, and they come one model at a time.
  kAtTheEnd,  // Its last waits, one for each model.
};

// Adds steps_per_s, fairness, unsynchronised_ms and with_startup_ms, which the
// README defines. For one thread, it also divides the memory among the models.
void AddTrainingMetrics(int models, int steps, Finishes finishes,
                        const std::vector<Sample>& samples, Metrics& metrics);

// Does the same for a PyTorch variant, but for fairness, since its samples
// don't say when each model finished.
void AddPeerTrainingMetrics(int models, int steps,
                            const std::vector<Sample>& samples,
                            Metrics& metrics);

}  // namespace streamlab

#endif  // STREAMLAB_EXPERIMENTS_THREADS_VS_PROCESSES_LIB_TRAINING_METRICS_H_
