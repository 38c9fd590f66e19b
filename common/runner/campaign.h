#ifndef STREAMLAB_COMMON_RUNNER_CAMPAIGN_H_
#define STREAMLAB_COMMON_RUNNER_CAMPAIGN_H_

#include <map>
#include <ostream>
#include <set>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "common/results/json.h"
#include "common/results/run.h"
#include "common/results/run_writer.h"
#include "common/runner/work_list.h"

namespace streamlab {

// Measures and traces the work list, and writes each point as it ends.
class Campaign {
 public:
  // What `earlier` holds isn't done again. The references must outlive this.
  Campaign(const WorkList& work, Json gpu, const Run& earlier,
           const RunWriter& writer, std::ostream& log);

  absl::Status MeasureAll();

  // Traces each timed GPU case, in processes that time nothing. Returns why
  // there could be no traces, or "".
  absl::StatusOr<std::string> TraceAll();

  std::string BenchmarkReport(const std::string& format);

 private:
  absl::StatusOr<std::vector<Case>> Measure(const WorkItem& item);
  Json CalibrationFor(const WorkItem& item) const;
  void TurnTo(ExperimentProcess* experiment);

  const WorkList& work_;
  const Json gpu_;
  const RunWriter& writer_;
  std::ostream& log_;
  std::map<CaseId, Case> measured_;
  std::set<CaseId> traced_;
  ExperimentProcess* current_ = nullptr;
  std::map<std::string, std::vector<std::string>>
      benchmark_reports_;  // By format.
};

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_RUNNER_CAMPAIGN_H_
