// Runs instances of the user's job in Python processes.

#ifndef STREAMLAB_EXPERIMENTS_THREADS_VS_PROCESSES_LIB_JOB_WORKERS_H_
#define STREAMLAB_EXPERIMENTS_THREADS_VS_PROCESSES_LIB_JOB_WORKERS_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "common/harness/external.h"

namespace streamlab {

// The job at one point. Its variants share the run alone that checks them.
class SharedJob {
 public:
  SharedJob(int instances, int64_t batch)
      : instances_(instances), batch_(batch) {}

  // `way` is the variant's name. Processes and MPS clients have an instance
  // each, and otherwise one process has them all.
  absl::StatusOr<ExternalJob> Start(const std::string& way,
                                    std::optional<WorkerKind> workers,
                                    const ExternalSetting& setting);

 private:
  struct Alone {
    std::string outputs;  // Only Python reads these bytes.
    double request_ms = 0;
    double host_bytes = 0;
  };

  absl::StatusOr<Alone> RunAlone(const ExternalSetting& setting) const;
  absl::StatusOr<WorkerOptions> OptionsFor(const std::string& way,
                                           std::optional<WorkerKind> workers,
                                           const ExternalSetting& setting,
                                           int first_variation = 0) const;

  int instances_;
  int64_t batch_;
  std::optional<absl::StatusOr<Alone>> alone_;
};

// The rates, the latencies and the use of the CPU, for a variant from Start.
void AddJobMetrics(int instances, const std::vector<Sample>& samples,
                   Metrics& metrics);

}  // namespace streamlab

#endif  // STREAMLAB_EXPERIMENTS_THREADS_VS_PROCESSES_LIB_JOB_WORKERS_H_
