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

}  // namespace

void AddTrainingMetrics(int models, int steps, Finishes finishes,
                        const std::vector<Sample>& samples, Metrics& metrics) {
  std::vector<double> walls_ms;
  std::vector<double> fairness;
  std::vector<double> issued_ms;
  for (const Sample& sample : samples) {
    const double start_ms =
        std::ranges::min(sample, {}, &Timing::start_ms).start_ms;
    double first_ms = walls_ms.emplace_back(WallMs(sample));
    issued_ms.push_back(0);
    for (const Timing& thread : sample) {
      const double late_ms = thread.start_ms - start_ms;
      first_ms =
          std::min(first_ms, late_ms + FirstFinishMs(thread, models, finishes));
      issued_ms.back() = std::max(issued_ms.back(), late_ms + thread.issued_ms);
    }
    fairness.push_back(first_ms / walls_ms.back());
  }
  metrics["steps_per_s"] = 1e3 * models * steps / Median(walls_ms);
  metrics["fairness"] = Median(fairness);
  metrics["unsynchronised_ms"] = Median(issued_ms);
  metrics["with_startup_ms"] = metrics["startup_ms"] + Median(walls_ms);
  metrics.emplace("worker_device_bytes", metrics["peak_device_bytes"] / models);
}

}  // namespace streamlab
