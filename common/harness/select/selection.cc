#include "common/harness/select/selection.h"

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
#include "common/harness/select/sweep.h"
#include "common/presentation/selector.h"

namespace streamlab {
namespace {

using Points = std::vector<SelectedPoint>;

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
  Points selection;
  for (const Params& params : points) {
    const PointDefinition point = PointDefinition::Of(study, params);
    if (!point.refusal.empty()) {
      return absl::InvalidArgumentError(absl::StrCat(
          study.name, " can't have ", ToString(params), ": ", point.refusal));
    }
    SelectedPoint chosen = {.params = params,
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
    chosen.variants = {study.baseline};
    bool any = false;
    for (const VariantDefinition& variant : point.variants) {
      if (!selected(variant.name) || (variant.is_python() && !with_peers)) {
        continue;
      }
      any = true;
      chosen.uses_mps |= variant.RunsOn(WorkerKind::kMpsClients);
      if (variant.name != study.baseline) {
        chosen.variants.push_back(variant.name);
      }
    }
    std::ranges::copy_if(chosen.variants, std::back_inserter(chosen.peers),
                         [&](const std::string& name) {
                           return point.variant(name).is_python();
                         });
    if (any) selection.push_back(std::move(chosen));
  }
  // Each change of environment starts a process.
  std::ranges::stable_sort(selection, {}, &SelectedPoint::environment);
  return selection;
}

SelectedStudy WithInfo(const std::string& experiment, const Study& study,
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

absl::StatusOr<Points> SelectPoints(const std::string& experiment,
                                    const Study& study, const Options& options,
                                    const std::optional<Selection>& only) {
  if (options.workload.empty() != (study.read_workload == nullptr) ||
      options.job_file.empty() == study.needs_job) {
    return Points();
  }
  Options wanted = options;
  if (only) wanted.preset = Preset::kPaper;
  const absl::StatusOr<std::vector<Params>> points = PointsOf(study, wanted);
  absl::StatusOr<Points> selection =
      points.ok() ? Select(experiment, study, *points, wanted, only)
                  : points.status();
  if (selection.ok()) return selection;
  wanted.axes.clear();
  ASSIGN_OR_RETURN(
      const Points untyped,
      Select(experiment, study, PointsOf(study, wanted).value(), wanted, only));
  return untyped.empty() ? Points() : selection;
}

absl::StatusOr<std::vector<SelectedStudy>> SelectStudies(
    const std::string& experiment, const Options& options,
    const std::optional<Selection>& only) {
  std::vector<SelectedStudy> selection;
  for (const Study& study : AllStudies()) {
    ASSIGN_OR_RETURN(Points points,
                     SelectPoints(experiment, study, options, only));
    if (!points.empty()) {
      selection.push_back(
          WithInfo(experiment, study, options, std::move(points)));
    }
  }
  for (const SelectedStudy& chosen : std::vector(selection)) {
    if (chosen.calibrated_by.empty()) continue;
    const StudyScope scope(FindStudy(chosen.info.name).where);
    // A calibration runs whole, whatever was filtered or typed.
    const Study& needed = FindStudy(chosen.calibrated_by);
    std::erase_if(selection, [&](const SelectedStudy& other) {
      return other.info.name == needed.name;
    });
    ASSIGN_OR_RETURN(Points points, SelectPoints(experiment, needed,
                                                 {.preset = options.preset}));
    selection.insert(selection.begin(),
                     WithInfo(experiment, needed, options, std::move(points)));
  }
  return selection;
}

}  // namespace streamlab
