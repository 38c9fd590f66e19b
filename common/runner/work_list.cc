#include "common/runner/work_list.h"

#include <algorithm>
#include <map>
#include <optional>
#include <ostream>
#include <ranges>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/base/files.h"
#include "common/base/status_macros.h"
#include "common/presentation/papers.h"
#include "common/presentation/study_files.h"
#include "re2/re2.h"

namespace streamlab {
namespace {

absl::StatusOr<Selection> CasesOfPaper(const Options& options) {
  ASSIGN_OR_RETURN(const Paper paper, FindPaper(options.paper));
  return paper.Cases();
}

// Leaves the points of one shard. Points are dealt out in turn, but a
// calibration stays with the studies that need it.
void KeepShard(int shard, int shards, WorkList& work) {
  using Key = std::pair<const ExperimentProcess*, std::string>;
  std::map<Key, int>
      calibrations;  // The shard of each, or 0 until it is dealt.
  for (const WorkItem& item : work.items) {
    if (!item.calibrated_by.empty()) {
      calibrations[{item.experiment, item.calibrated_by}];
    }
  }
  int dealt = 0;
  for (WorkItem& item : std::exchange(work.items, {})) {
    const auto bound = calibrations.find(
        {item.experiment,
         item.calibrated_by.empty() ? item.study : item.calibrated_by});
    int alone = 0;
    int& owner = bound == calibrations.end() ? alone : bound->second;
    if (owner == 0) owner = dealt++ % shards + 1;
    if (owner == shard) work.items.push_back(std::move(item));
  }
}

}  // namespace

std::string WorkItem::Title() const {
  return std::string(absl::StripAsciiWhitespace(
      absl::StrCat(experiment->name(), "/", study, " ", ToString(params))));
}

absl::StatusOr<WorkList> ListWork(std::vector<ExperimentProcess>& experiments,
                                  const Options& options) {
  std::optional<Selection> only;
  if (!options.paper.empty()) {
    ASSIGN_OR_RETURN(only, CasesOfPaper(options));
  }
  if (!options.job_file.empty()) {
    RETURN_IF_ERROR(ReadFile(UserPath(options.job_file)).status());
  }
  const StudyFiles files = StudyFiles::Find();
  WorkList work;
  std::set<std::string> axes;
  std::set<std::string> notices;
  for (ExperimentProcess& experiment : experiments) {
    const bool is_named =
        experiments.size() == 1 || only || !options.job_file.empty() ||
        (options.filter &&
         absl::StrContains(options.filter->pattern(), experiment.name()));
    ASSIGN_OR_RETURN(
        std::vector<SelectedStudy> selection,
        experiment.Ask(SelectTask{experiment.name(), only, is_named}));
    experiment.Stop();
    for (auto& [info, calibrated_by, points] : selection) {
      RETURN_IF_ERROR(files.Apply(info));
      for (bool is_first = true; const SelectedPoint& point : points) {
        work.items.push_back({point, &experiment, info.name, calibrated_by,
                              std::exchange(is_first, false)});
        for (const std::string& notice : point.notices) {
          if (notices.insert(notice).second) work.notices.push_back(notice);
        }
      }
      axes.insert(info.axes.begin(), info.axes.end());
      work.studies.push_back(info);
    }
  }
  if (work.items.empty() && !options.paper.empty()) {
    return absl::InvalidArgumentError(absl::StrCat(
        "--paper=", options.paper,
        ": none of its cases is among those selected; they are in ",
        absl::StrJoin(std::views::keys(*only), ", ")));
  }
  if (work.items.empty() && !options.workload.empty()) {
    return absl::InvalidArgumentError(
        "--workload: no selected study reads one; conv_branches/workload does");
  }
  if (work.items.empty() && !options.job_file.empty()) {
    return absl::InvalidArgumentError(
        "--job: no selected study measures one; whole_networks/job and "
        "threads_vs_processes/own_job do");
  }
  if (work.items.empty()) {
    return absl::InvalidArgumentError(
        "the filter matches no experiment/study/variant; --list shows them, "
        "and some need --peers, --workload or --job");
  }
  for (const auto& [axis, values] : options.axes) {
    if (axes.contains(axis)) continue;
    return absl::InvalidArgumentError(
        absl::StrCat("unknown axis ", axis, "; the selected studies have ",
                     axes.empty() ? "none" : absl::StrJoin(axes, ", ")));
  }
  KeepShard(options.shard, options.shards, work);
  return work;
}

absl::Status PrintWork(const WorkList& work, bool explain, std::ostream& out) {
  for (const WorkItem& item : work.items) {
    for (const std::string& variant : item.variants) {
      out << item.Id(variant).Path() << " " << ToString(item.params) << "\n";
      if (!explain) continue;
      ASSIGN_OR_RETURN(const std::string text,
                       item.experiment->Ask(ExplainTask{item.Id(variant)},
                                            item.environment));
      out << text << "\n";
    }
  }
  return absl::OkStatus();
}

}  // namespace streamlab
