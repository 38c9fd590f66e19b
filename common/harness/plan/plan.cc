#include "common/harness/plan/plan.h"

#include <algorithm>
#include <iterator>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "common/base/format.h"
#include "common/base/status_macros.h"
#include "common/harness/define/misuse.h"
#include "common/harness/plan/sweep.h"
#include "common/presentation/selector.h"

namespace streamlab {
namespace {

using Points = std::vector<PlannedPoint>;

// The selectors of `only` that are for this study.
absl::StatusOr<std::vector<Selector>> SelectorsOf(const std::string& title,
                                                  const Selection& only) {
  std::vector<Selector> selectors;
  if (!only.contains(title)) return selectors;
  for (const std::string& text : only.at(title)) {
    ASSIGN_OR_RETURN(selectors.emplace_back(), ParseSelector(text));
  }
  return selectors;
}

std::vector<std::string> NoticesOf(const Study& study,
                                   const PointDefinition& point,
                                   const Options& options) {
  std::vector<std::string> notices(point.notices.size());
  std::ranges::transform(point.notices, notices.begin(), OneLine);
  // --explain prints the description itself.
  if (study.read_workload != nullptr && !options.explain &&
      !point.description.empty()) {
    notices.push_back(
        absl::StrCat("these are the shapes to be measured:\n",
                     absl::StripTrailingAsciiWhitespace(point.description)));
  }
  return notices;
}

absl::StatusOr<Points> Select(const std::string& experiment, const Study& study,
                              const std::vector<Params>& points,
                              const Options& options,
                              const std::optional<Selection>& only) {
  ASSIGN_OR_RETURN(
      const std::vector<Selector> selectors,
      SelectorsOf(experiment + "/" + study.name, only.value_or(Selection())));
  Points plan;
  for (const Params& params : points) {
    const PointDefinition point = PointDefinition::Of(study, params);
    if (!point.refusal.empty()) {
      return absl::InvalidArgumentError(absl::StrCat(
          study.name, " can't have ", ToString(params), ": ", point.refusal));
    }
    PlannedPoint planned = {.params = params,
                            .environment = point.environment,
                            .notices = NoticesOf(study, point, options),
                            .needs_job = study.needs_job,
                            .recommends = study.recommend != nullptr};
    const auto selected = [&](const std::string& variant) {
      const CaseId id = {experiment, study.name, variant, params};
      return options.Selects(id) &&
             (!only || MatchesAny(selectors, id, study.Centre()));
    };
    const bool baseline_is_peer = point.variant(study.baseline).is_python();
    const bool with_peers =
        options.peers || (baseline_is_peer && options.is_named);
    planned.variants = {study.baseline};
    bool any = false;
    for (const VariantDefinition& variant : point.variants) {
      if (!selected(variant.name) || (variant.is_python() && !with_peers)) {
        continue;
      }
      any = true;
      planned.uses_mps |= variant.RunsOn(WorkerKind::kMpsClients);
      if (variant.name != study.baseline) {
        planned.variants.push_back(variant.name);
      }
    }
    std::ranges::copy_if(planned.variants, std::back_inserter(planned.peers),
                         [&](const std::string& name) {
                           return point.variant(name).is_python();
                         });
    if (any) plan.push_back(std::move(planned));
  }
  // Each change of environment starts a process.
  std::ranges::stable_sort(plan, {}, &PlannedPoint::environment);
  return plan;
}

PlannedStudy Planned(const std::string& experiment, const Study& study,
                     const Options& options, Points points) {
  return {DescribeStudy(experiment, study, options), study.calibrated_by,
          std::move(points)};
}

}  // namespace

StudyInfo DescribeStudy(const std::string& experiment, const Study& study,
                        const Options& options) {
  StudyInfo info = {.experiment = experiment,
                    .name = study.name,
                    .presentation = {.centre = study.Centre()}};
  if (study.read_workload != nullptr) info.axes.emplace_back(kWorkloadAxis);
  for (const Axis& axis : study.axes) {
    if (!axis.optional || options.axes.contains(axis.name)) {
      info.axes.push_back(axis.name);
    }
  }
  return info;
}

absl::StatusOr<Points> PlanStudy(const std::string& experiment,
                                 const Study& study, const Options& options,
                                 const std::optional<Selection>& only) {
  if (options.workload.empty() != (study.read_workload == nullptr) ||
      options.job_file.empty() == study.needs_job) {
    return Points();
  }
  Options wanted = options;
  if (only) wanted.preset = Preset::kPaper;
  const absl::StatusOr<std::vector<Params>> points = PointsOf(study, wanted);
  absl::StatusOr<Points> plan =
      points.ok() ? Select(experiment, study, *points, wanted, only)
                  : points.status();
  if (plan.ok()) return plan;
  wanted.axes.clear();
  ASSIGN_OR_RETURN(
      const Points untyped,
      Select(experiment, study, PointsOf(study, wanted).value(), wanted, only));
  return untyped.empty() ? Points() : plan;
}

absl::StatusOr<std::vector<PlannedStudy>> PlanExperiment(
    const std::string& experiment, const Options& options,
    const std::optional<Selection>& only) {
  std::vector<PlannedStudy> plan;
  for (const Study& study : AllStudies()) {
    ASSIGN_OR_RETURN(Points points,
                     PlanStudy(experiment, study, options, only));
    if (!points.empty()) {
      plan.push_back(Planned(experiment, study, options, std::move(points)));
    }
  }
  for (const PlannedStudy& planned : std::vector(plan)) {
    if (planned.calibrated_by.empty()) continue;
    const StudyScope scope(FindStudy(planned.info.name).where);
    // A calibration runs whole, whatever was filtered or typed.
    const Study& needed = FindStudy(planned.calibrated_by);
    std::erase_if(plan, [&](const PlannedStudy& other) {
      return other.info.name == needed.name;
    });
    ASSIGN_OR_RETURN(Points points,
                     PlanStudy(experiment, needed, {.preset = options.preset}));
    plan.insert(plan.begin(),
                Planned(experiment, needed, options, std::move(points)));
  }
  return plan;
}

}  // namespace streamlab
