#include "common/runner/work_list.h"

#include <algorithm>
#include <map>
#include <ostream>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/base/status_macros.h"
#include "common/results/papers.h"
#include "common/results/serialize.h"

namespace streamlab {
namespace {

absl::StatusOr<Json> PlanningTask(const Options& options) {
  Json task = {{"task", "plan"}};
  if (options.paper.empty()) return task;
  ASSIGN_OR_RETURN(const std::vector<Paper> papers, ShippedPapers());
  const auto paper = std::ranges::find(papers, options.paper, &Paper::name);
  if (paper == papers.end()) {
    return absl::InvalidArgumentError(absl::StrCat(
        "--paper=", options.paper, ": unknown paper; choose from ",
        absl::StrJoin(papers, ", ", [](std::string* out, const Paper& known) {
          *out += known.name;
        })));
  }
  task["only"] = paper->Cases();
  return task;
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

absl::StatusOr<Json> WorkItem::Ask(const char* task,
                                   const std::vector<std::string>& which,
                                   Json details) const {
  details.update({{"task", task},
                  {"study", study},
                  {"params", ToJson(params)},
                  {"variants", which}});
  return experiment->Ask(std::move(details), environment);
}

absl::StatusOr<WorkList> PlanWork(std::vector<ExperimentProcess>& experiments,
                                  const Options& options) {
  ASSIGN_OR_RETURN(const Json task, PlanningTask(options));
  WorkList work;
  std::set<std::string> axes;
  std::set<std::string> notices;
  for (ExperimentProcess& experiment : experiments) {
    ASSIGN_OR_RETURN(const Json plan, experiment.Ask(task));
    experiment.Stop();
    for (const Json& study : plan) {
      ASSIGN_OR_RETURN(const StudyInfo info, StudyFromJson(study["info"]));
      for (bool is_first = true; const Json& point : study["points"]) {
        ASSIGN_OR_RETURN(Params params, ParamsFromJson(point["params"]));
        work.items.push_back(
            {.experiment = &experiment,
             .study = info.name,
             .params = std::move(params),
             .variants = point["variants"],
             .peers = point["peers"],
             .environment = point["environment"],
             .calibrated_by = study["calibrated_by"],
             .is_first_of_study = std::exchange(is_first, false),
             .peer_job = point["peer_job"],
             .uses_mps = point["uses_mps"]});
        for (const Json& notice : point["notices"]) {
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
        absl::StrJoin(
            task["only"].items(), ", ",
            [](std::string* out, const auto& study) { *out += study.key(); })));
  }
  if (work.items.empty() && !options.workload.empty()) {
    return absl::InvalidArgumentError(
        "--workload: no selected study reads one; conv_branches/workload does");
  }
  if (work.items.empty()) {
    return absl::InvalidArgumentError(
        "the filter matches no experiment/study/variant; --list shows them, "
        "and some need --peers or --workload");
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
      ASSIGN_OR_RETURN(const Json text, item.Ask("explain", {variant}));
      out << text.get<std::string>() << "\n";
    }
    for (const std::string& peer : item.peers) {
      out << item.Id(peer).Path() << " " << ToString(item.params) << "\n";
    }
  }
  return absl::OkStatus();
}

}  // namespace streamlab
