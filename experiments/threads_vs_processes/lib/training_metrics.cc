#include "experiments/threads_vs_processes/lib/training_metrics.h"

#include <algorithm>
#include <vector>

#include "common/results/statistics.h"

namespace streamlab {
namespace {

double FirstFinishMs(const Timing& thread, int models, Finishes finishes) {
  const std::vector<double>& waits = thread.host_waits_ms;
  switch (finishes) {
    case Finishes::kInTurn:
      return waits[waits.size() / models - 1];
    case Finishes::kAtTheEnd:
      return waits[waits.size() - models];
    case Finishes::kAtOnce:
      break;
  }
  return thread.total_ms;
}

// How long after the sample's first thread this one started.
double LateMs(const Sample& sample, const Timing& thread) {
  return thread.start_ms -
         std::ranges::min(sample, {}, &Timing::start_ms).start_ms;
}

void AddTimes(int models, int steps, const std::vector<Sample>& samples,
              Metrics& metrics) {
  std::vector<double> walls_ms;
  std::vector<double> issued_ms;
  for (const Sample& sample : samples) {
    walls_ms.push_back(WallMs(sample));
    double& last_ms = issued_ms.emplace_back(0);
    for (const Timing& thread : sample) {
      last_ms = std::max(last_ms, LateMs(sample, thread) + thread.issued_ms);
    }
  }
  metrics["steps_per_s"] = 1e3 * models * steps / Median(walls_ms);
  metrics["unsynchronised_ms"] = Median(issued_ms);
  metrics["with_startup_ms"] = metrics["startup_ms"] + Median(walls_ms);
}

}  // namespace

void AddTrainingMetrics(int models, int steps, Finishes finishes,
                        const std::vector<Sample>& samples, Metrics& metrics) {
  AddTimes(models, steps, samples, metrics);
  std::vector<double> fairness;
  for (const Sample& sample : samples) {
    double first_ms = WallMs(sample);
    for (const Timing& thread : sample) {
      first_ms =
          std::min(first_ms, LateMs(sample, thread) +
                                 FirstFinishMs(thread, models, finishes));
    }
    fairness.push_back(first_ms / WallMs(sample));
  }
  metrics["fairness"] = Median(fairness);
  metrics.emplace("worker_device_bytes", metrics["peak_device_bytes"] / models);
}

void AddPeerTrainingMetrics(int models, int steps,
                            const std::vector<Sample>& samples,
                            Metrics& metrics) {
  AddTimes(models, steps, samples, metrics);
  if (const auto all = metrics.extract("process_device_bytes")) {
    metrics["worker_device_bytes"] = all.mapped() / models;
  }
}

}  // namespace streamlab
