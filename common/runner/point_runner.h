#ifndef STREAMLAB_COMMON_RUNNER_POINT_RUNNER_H_
#define STREAMLAB_COMMON_RUNNER_POINT_RUNNER_H_

#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "common/results/run.h"
#include "common/results/run_writer.h"
#include "common/runner/output/progress.h"
#include "common/runner/work_list.h"

namespace streamlab {

// Measures and traces the work list, and writes each point as it ends.
class PointRunner {
 public:
  // What `earlier` holds isn't done again. The references must outlive this.
  PointRunner(const WorkList& work, GpuFacts gpu, const Run& earlier,
              const RunWriter& writer, Progress& progress);

  absl::Status MeasureAll();

  // Traces each timed GPU case, in processes that time nothing. Returns why
  // there could be no traces, or "".
  absl::StatusOr<std::string> TraceAll();

  // Returns the cases of every point, the earlier ones too.
  std::vector<Case> AllCases() const;

 private:
  absl::StatusOr<std::vector<Case>> Measure(
      const WorkItem& item, const ExperimentProcess::Listener& listener);
  absl::StatusOr<std::vector<Case>> MeasureOnce(
      const WorkItem& item, const std::vector<std::string>& variants,
      const ExperimentProcess::Listener& listener);
  absl::StatusOr<PointResult> MeasureTogether(
      const WorkItem& item, const std::vector<std::string>& variants,
      const ExperimentProcess::Listener& listener);
  // If this is the study's last point, its baseline gets the advice.
  absl::Status Recommend(const WorkItem& item, std::vector<Case>& cases);
  std::vector<Case> CasesOf(const WorkItem& item) const;
  const std::vector<Case>& CalibrationFor(const WorkItem& item);
  bool WantsTimeline(const CaseId& id) const;
  void SwitchTo(ExperimentProcess* experiment);

  const WorkList& work_;
  const GpuFacts gpu_;
  const RunWriter& writer_;
  Progress& progress_;
  std::map<CaseId, Case> measured_;
  std::set<CaseId> traced_;
  ExperimentProcess* current_ = nullptr;
  std::map<std::pair<std::string, std::string>, std::vector<Case>>
      calibrations_;
};

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_RUNNER_POINT_RUNNER_H_
