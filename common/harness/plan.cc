#include "common/harness/plan.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "common/base/format.h"
#include "common/base/status_macros.h"
#include "common/harness/sweep.h"

namespace streamlab {
namespace {

using Plan = std::vector<PlannedPoint>;

bool IsAmong(const Selection& only, const CaseId& id) {
  const auto selectors = only.find(absl::StrCat(id.experiment, "/", id.study));
  return selectors != only.end() &&
         std::ranges::any_of(selectors->second,
                             [&](const std::string& selector) {
                               return Selects(selector, id);
                             });
}

std::vector<std::string> NoticesOf(const Study& study, const Point& point,
                                   const Options& options) {
  std::vector<std::string> notices(point.notices().size());
  std::ranges::transform(point.notices(), notices.begin(), OneLine);
  // --explain prints the description itself.
  if (study.read_workload != nullptr && !options.explain &&
      !point.description().empty()) {
    notices.push_back(
        absl::StrCat("these are the shapes to be measured:\n",
                     absl::StripTrailingAsciiWhitespace(point.description())));
  }
  return notices;
}

absl::StatusOr<Plan> Select(const std::string& experiment, const Study& study,
                            const std::vector<Params>& points,
                            const Options& options,
                            const std::optional<Selection>& only) {
  Plan plan;
  for (const Params& params : points) {
    const Point point = DefinePoint(study, params);
    if (!point.refusal().empty()) {
      return absl::InvalidArgumentError(absl::StrCat(
          study.name, " can't have ", ToString(params), ": ", point.refusal()));
    }
    PlannedPoint planned = {.params = params,
                            .variants = {study.baseline},
                            .environment = point.environment(),
                            .notices = NoticesOf(study, point, options)};
    const auto selected = [&](const std::string& variant) {
      const CaseId id = {experiment, study.name, variant, params};
      return options.Selects(id.Path(), BenchmarkName(id)) &&
             (!only || IsAmong(*only, id));
    };
    for (const std::string& peer : point.peers()) {
      if (options.peers && selected(peer)) planned.peers.push_back(peer);
    }
    bool any = !planned.peers.empty();
    if (any) planned.peer_job = point.peer_job();
    for (const Variant& variant : point.variants()) {
      if (!selected(variant.name)) continue;
      any = true;
      planned.uses_mps |= variant.worker_kind == WorkerKind::kMpsClients;
      if (variant.name != study.baseline) {
        planned.variants.push_back(variant.name);
      }
    }
    if (any) plan.push_back(std::move(planned));
  }
  // Each change of environment starts a process.
  std::ranges::stable_sort(plan, {}, &PlannedPoint::environment);
  return plan;
}

}  // namespace

absl::StatusOr<Plan> PlanStudy(const std::string& experiment,
                               const Study& study, const Options& options,
                               const std::optional<Selection>& only) {
  if (options.workload.empty() != (study.read_workload == nullptr)) {
    return Plan();
  }
  Options wanted = options;
  if (only) wanted.preset = Preset::kPaper;
  const absl::StatusOr<std::vector<Params>> points = PointsOf(study, wanted);
  absl::StatusOr<Plan> plan =
      points.ok() ? Select(experiment, study, *points, wanted, only)
                  : points.status();
  if (plan.ok()) return plan;
  wanted.axes.clear();
  ASSIGN_OR_RETURN(
      const Plan untyped,
      Select(experiment, study, PointsOf(study, wanted).value(), wanted, only));
  return untyped.empty() ? Plan() : plan;
}

absl::StatusOr<std::vector<PlannedStudy>> PlanExperiment(
    const std::string& experiment, const Options& options,
    const std::optional<Selection>& only) {
  std::vector<PlannedStudy> plan;
  for (const Study& study : AllStudies()) {
    ASSIGN_OR_RETURN(Plan points, PlanStudy(experiment, study, options, only));
    if (!points.empty()) plan.push_back({&study, std::move(points)});
  }
  for (const PlannedStudy& planned : std::vector(plan)) {
    if (planned.study->calibrated_by.empty()) continue;
    // A calibration runs whole, whatever was filtered or typed.
    const Study& needed = FindStudy(planned.study->calibrated_by);
    std::erase_if(plan, [&](const PlannedStudy& other) {
      return other.study == &needed;
    });
    ASSIGN_OR_RETURN(Plan points,
                     PlanStudy(experiment, needed, {.preset = options.preset}));
    plan.insert(plan.begin(), {&needed, std::move(points)});
  }
  return plan;
}

std::string BenchmarkName(const CaseId& id) {
  std::string name = id.Path();
  for (const auto& [axis, value] : id.params) {
    absl::StrAppend(&name, "/", axis, ":", ToString(value));
  }
  return name;
}

}  // namespace streamlab
