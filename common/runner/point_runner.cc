#include "common/runner/point_runner.h"

#include <algorithm>
#include <deque>
#include <iterator>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "common/base/clock.h"
#include "common/base/status_macros.h"
#include "common/presentation/selector.h"
#include "common/results/statistics.h"

namespace streamlab {
namespace {

constexpr size_t kDurationsKept = 1000;
constexpr size_t kDurationsTrusted = 5;

bool IsTraceable(const Case& result) {
  return result.status == CaseStatus::kOk &&
         result.Label("processor") == "gpu" && result.Label("traced") != "no";
}

}  // namespace

PointRunner::PointRunner(const WorkList& work, GpuFacts gpu, const Run& earlier,
                         const RunWriter& writer, Progress& progress)
    : work_(work), gpu_(std::move(gpu)), writer_(writer), progress_(progress) {
  for (const Case& result : earlier.cases) measured_[result.id] = result;
  for (const TraceSummary& trace : earlier.traces) traced_.insert(trace.id);
}

// Only one experiment's process has the card at a time.
void PointRunner::SwitchTo(ExperimentProcess* experiment) {
  if (current_ != nullptr && current_ != experiment) current_->Stop();
  current_ = experiment;
}

absl::Status PointRunner::MeasureAll() {
  std::deque<double> durations_ms;  // Of the latest points.
  for (size_t done = 0; done < work_.items.size(); ++done) {
    const WorkItem& item = work_.items[done];
    if (measured_.contains(item.Id(item.baseline()))) {
      continue;
    }
    const double start_ms = NowMs();
    // A few points take far longer than the rest, and would mislead a mean.
    const double usual_ms =
        durations_ms.empty()
            ? 0
            : Median(std::vector(durations_ms.begin(), durations_ms.end()));
    const auto points_left = static_cast<double>(work_.items.size() - done);
    progress_.Step(item.Id(item.baseline()).experiment,
                   absl::StrCat("[", done + 1, "/", work_.items.size(), "] ",
                                item.Title()),
                   usual_ms * points_left);
    const auto estimate = [&](const Running& running) {
      const double spent_ms = NowMs() - start_ms;
      const double left_ms = std::max(running.left_ms, usual_ms - spent_ms);
      // Where there are few to judge by, this point counts as the usual one.
      const double each_ms = durations_ms.size() < kDurationsTrusted
                                 ? spent_ms + left_ms
                                 : usual_ms;
      if (left_ms > 0) {
        progress_.Estimate(left_ms + (points_left - 1) * each_ms);
      }
    };
    SwitchTo(item.experiment);
    ASSIGN_OR_RETURN(std::vector<Case> cases, Measure(item, estimate));
    durations_ms.push_back(NowMs() - start_ms);
    if (durations_ms.size() > kDurationsKept) durations_ms.pop_front();
    if (std::ranges::count(cases, CaseStatus::kFailed, &Case::status) > 0) {
      AwaitOwnInterruption();
    }
    if (item.recommends) RETURN_IF_ERROR(Recommend(item, cases));
    RETURN_IF_ERROR(writer_.Append(cases));
    for (const Case& result : cases) measured_[result.id] = result;
  }
  SwitchTo(nullptr);
  return absl::OkStatus();
}

absl::Status PointRunner::Recommend(const WorkItem& item,
                                    std::vector<Case>& cases) {
  RecommendTask task = {cases};
  for (const WorkItem& other : work_.items) {
    if (other.experiment != item.experiment || other.study != item.study ||
        &other == &item) {
      continue;
    }
    if (!measured_.contains(other.Id(other.baseline()))) {
      return absl::OkStatus();
    }
    std::ranges::move(CasesOf(other), std::back_inserter(task.cases));
  }
  ASSIGN_OR_RETURN(const std::string advice,
                   item.experiment->Ask(task, item.environment));
  auto& labels = cases[0].labels;
  for (const std::string_view line : absl::StrSplit(advice, '\n')) {
    if (line.starts_with(' ')) continue;
    std::string& words = labels["recommendation"];
    absl::StrAppend(&words, words.empty() ? "" : " ", line);
  }
  labels["recommendation_with_code"] = advice;
  return absl::OkStatus();
}

absl::StatusOr<std::string> PointRunner::TraceAll() {
  std::vector<std::pair<const WorkItem*, std::string>> wanted;
  for (const WorkItem& item : work_.items) {
    for (const std::string& variant : item.variants) {
      if (IsTraceable(measured_.at(item.Id(variant)))) {
        wanted.emplace_back(&item, variant);
      }
    }
  }
  std::string obstacle =
      wanted.empty() ? "no case that can be traced ran on a GPU" : "";
  for (size_t done = 0; done < wanted.size() && obstacle.empty(); ++done) {
    const auto& [item, variant] = wanted[done];
    if (traced_.contains(item->Id(variant))) continue;
    progress_.Step("traces",
                   absl::StrCat("[trace ", done + 1, "/", wanted.size(), "] ",
                                item->Title(), " ", variant));
    SwitchTo(item->experiment);
    const CaseId id = item->Id(variant);
    const absl::StatusOr<TraceResult> answer = item->experiment->Ask(
        TraceTask{id, gpu_, WantsTimeline(id)}, item->environment);
    if (answer.ok()) {
      RETURN_IF_ERROR(writer_.AddTrace(answer->summary, answer->perfetto));
    } else if (absl::IsUnimplemented(answer.status())) {
      obstacle = answer.status().message();
    } else {
      progress_.Note(
          absl::StrCat(item->Title(), " ", variant,
                       " was not traced: ", answer.status().message()));
    }
  }
  SwitchTo(nullptr);
  return obstacle;
}

std::vector<Case> PointRunner::AllCases() const {
  std::vector<Case> cases;
  for (const WorkItem& item : work_.items) {
    std::ranges::move(CasesOf(item), std::back_inserter(cases));
  }
  return cases;
}

bool PointRunner::WantsTimeline(const CaseId& id) const {
  return std::ranges::any_of(work_.studies, [&](const StudyInfo& study) {
    return study.experiment == id.experiment && study.name == id.study &&
           MatchesAny(ValidSelectors(study.presentation.timelines), id,
                      study.presentation.centre);
  });
}

std::vector<Case> PointRunner::CasesOf(const WorkItem& item) const {
  std::vector<Case> cases;
  cases.reserve(item.variants.size());
  for (const std::string& variant : item.variants) {
    cases.push_back(measured_.at(item.Id(variant)));
  }
  return cases;
}

const std::vector<Case>& PointRunner::CalibrationFor(const WorkItem& item) {
  const auto [known, is_new] =
      calibrations_.try_emplace({item.experiment->name(), item.calibrated_by});
  if (!is_new) return known->second;
  for (const WorkItem& other : work_.items) {
    if (other.experiment != item.experiment ||
        other.study != item.calibrated_by) {
      continue;
    }
    std::ranges::move(CasesOf(other), std::back_inserter(known->second));
  }
  return known->second;
}

// A point that was disturbed is measured once more, and the second measurement
// stands, whatever it shows. A case that didn't end well gets no second chance.
absl::StatusOr<std::vector<Case>> PointRunner::Measure(
    const WorkItem& item, const ExperimentProcess::Listener& listener) {
  ASSIGN_OR_RETURN(std::vector<Case> cases,
                   MeasureOnce(item, item.variants, listener));
  std::string disturbance;
  std::vector<std::string> timed;
  for (const Case& result : cases) {
    if (result.status != CaseStatus::kOk) continue;
    timed.push_back(result.id.variant);
    if (disturbance.empty()) disturbance = result.Label("disturbed");
  }
  if (disturbance.empty()) return cases;
  ASSIGN_OR_RETURN(std::vector<Case> again, MeasureOnce(item, timed, listener));
  for (Case& result : again) {
    result.labels["measured_again"] = disturbance;
    *std::ranges::find(cases, result.id, &Case::id) = std::move(result);
  }
  return cases;
}

// A peer for which there is no room beside the others is timed after them, by
// itself and from a new process, and says so.
absl::StatusOr<std::vector<Case>> PointRunner::MeasureOnce(
    const WorkItem& item, const std::vector<std::string>& variants,
    const ExperimentProcess::Listener& listener) {
  // A context that an earlier point left open would lock the peers out.
  if (gpu_.exclusive_process && !item.peers.empty()) item.experiment->Stop();
  ASSIGN_OR_RETURN(PointResult point,
                   MeasureTogether(item, variants, listener));
  for (const std::string& peer : point.crowded_out) {
    if (variants.size() == 1) break;
    item.experiment->Stop();
    ASSIGN_OR_RETURN(PointResult alone,
                     MeasureTogether(item, {peer}, listener));
    Case& result = *std::ranges::find(point.cases, item.Id(peer), &Case::id);
    const std::string why = std::exchange(result, alone.cases[0]).reason;
    if (result.status != CaseStatus::kOk) continue;
    result.labels["interleaved"] = "no";
    result.labels["timed_apart"] = why;
  }
  return std::move(point.cases);
}

// If the process is lost, that ends the variant that was running, and the
// others start again without it. If none was running, it ends them all.
absl::StatusOr<PointResult> PointRunner::MeasureTogether(
    const WorkItem& item, const std::vector<std::string>& variants,
    const ExperimentProcess::Listener& listener) {
  PointResult point;
  MeasureTask task = {.gpu = gpu_,
                      .calibration = CalibrationFor(item),
                      .force_control = item.is_first_of_study};
  for (const std::string& variant : variants) {
    task.cases.push_back(item.Id(variant));
  }
  while (!task.cases.empty()) {
    absl::StatusOr<PointResult> answer =
        item.experiment->Ask(task, item.environment, listener);
    if (answer.ok()) {
      std::ranges::move(answer->cases, std::back_inserter(point.cases));
      std::ranges::move(answer->crowded_out,
                        std::back_inserter(point.crowded_out));
      break;
    }
    if (item.needs_job && absl::IsInvalidArgument(answer.status())) {
      return absl::InvalidArgumentError(
          absl::StrCat("--job: ", answer.status().message()));
    }
    const std::string& running = item.experiment->running();
    if (absl::IsResourceExhausted(answer.status()) &&
        std::ranges::count(item.peers, running) > 0) {
      point.crowded_out.push_back(running);
    }
    std::erase_if(task.cases, [&](const CaseId& id) {
      if (!running.empty() && id.variant != running) return false;
      point.cases.push_back({.id = id, .baseline = item.baseline()});
      point.cases.back().End(answer.status());
      return true;
    });
  }
  std::ranges::sort(point.cases, {}, [&](const Case& result) {
    return std::ranges::find(item.variants, result.id.variant);
  });
  return point;
}

}  // namespace streamlab
