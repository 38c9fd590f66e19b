#include "common/runner/campaign.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <string>
#include <utility>
#include <vector>

#include "common/base/clock.h"
#include "common/base/status_macros.h"
#include "common/results/serialize.h"
#include "common/results/statistics.h"
#include "common/runner/benchmark_report.h"

namespace streamlab {
namespace {

constexpr size_t kDurationsKept = 1000;

bool IsTraceable(const Case& result) {
  return result.status == CaseStatus::kOk &&
         result.Label("processor") == "gpu" && result.Label("traced") != "no";
}

}  // namespace

Campaign::Campaign(const WorkList& work, Json gpu, const Run& earlier,
                   const RunWriter& writer, std::ostream& log)
    : work_(work), gpu_(std::move(gpu)), writer_(writer), log_(log) {
  for (const Case& result : earlier.cases) measured_[result.id] = result;
  for (const TraceSummary& trace : earlier.traces) traced_.insert(trace.id);
}

// Only one experiment's process has the card at a time.
void Campaign::TurnTo(ExperimentProcess* experiment) {
  if (current_ != nullptr && current_ != experiment) current_->Stop();
  current_ = experiment;
}

absl::Status Campaign::MeasureAll() {
  std::deque<double> durations_ms;  // Of the latest points.
  for (size_t done = 0; done < work_.items.size(); ++done) {
    const WorkItem& item = work_.items[done];
    if (measured_.contains(item.Id(item.variants[0]))) continue;
    log_ << "[" << done + 1 << "/" << work_.items.size() << "] "
         << item.Title();
    // A few points take far longer than the rest, and would mislead a mean.
    if (durations_ms.size() > 2) {
      const double left_ms =
          Median(std::vector(durations_ms.begin(), durations_ms.end())) *
          static_cast<double>(work_.items.size() - done);
      log_ << " (about " << std::ceil(left_ms / 1e3) << " s left)";
    }
    log_ << "\n";
    TurnTo(item.experiment);
    const double start_ms = NowMs();
    ASSIGN_OR_RETURN(const std::vector<Case> cases, Measure(item));
    durations_ms.push_back(NowMs() - start_ms);
    if (durations_ms.size() > kDurationsKept) durations_ms.pop_front();
    if (std::ranges::count(cases, CaseStatus::kFailed, &Case::status) > 0) {
      AwaitOwnInterruption();
    }
    RETURN_IF_ERROR(writer_.Append(cases));
    for (const Case& result : cases) measured_[result.id] = result;
  }
  TurnTo(nullptr);
  return absl::OkStatus();
}

absl::Status Campaign::RepeatBaselines() {
  for (const WorkItem& item : work_.items) {
    const Case& baseline = measured_.at(item.Id(item.variants[0]));
    if (baseline.status != CaseStatus::kOk ||
        std::ranges::all_of(item.peers, [&](const std::string& peer) {
          return measured_.contains(item.Id(peer));
        })) {
      continue;
    }
    log_ << "[repeat] " << item.Title() << "\n";
    TurnTo(item.experiment);
    const absl::StatusOr<Json> samples_ms =
        item.Ask("repeat", {baseline.id.variant}, {{"gpu", gpu_}});
    if (!samples_ms.ok()) {
      log_ << "  not repeated: " << samples_ms.status().message() << "\n";
      continue;
    }
    RETURN_IF_ERROR(writer_.AddRepeat({.id = baseline.id,
                                       .baseline = baseline.baseline,
                                       .samples_ms = *samples_ms}));
  }
  TurnTo(nullptr);
  return absl::OkStatus();
}

absl::StatusOr<std::string> Campaign::TraceAll() {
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
    log_ << "[trace " << done + 1 << "/" << wanted.size() << "] "
         << item->Title() << " " << variant << "\n";
    TurnTo(item->experiment);
    const absl::StatusOr<Json> answer =
        item->Ask("trace", {variant}, {{"gpu", gpu_}});
    if (answer.ok()) {
      ASSIGN_OR_RETURN(const TraceSummary summary,
                       TraceFromJson((*answer)["summary"]));
      RETURN_IF_ERROR(writer_.AddTrace(summary, (*answer)["perfetto"]));
    } else if (absl::IsUnimplemented(answer.status())) {
      obstacle = answer.status().message();
    } else {
      log_ << "  not traced: " << answer.status().message() << "\n";
    }
  }
  TurnTo(nullptr);
  return obstacle;
}

absl::StatusOr<std::string> Campaign::BenchmarkReport(
    const std::string& format) {
  std::vector<std::string> reports;
  for (const WorkItem& item : work_.items) {
    if (!benchmark_reports_.contains(&item)) {
      TurnTo(item.experiment);
      ASSIGN_OR_RETURN(
          benchmark_reports_[&item],
          item.experiment->Ask({{"task", "report"}, {"cases", CasesOf(item)}}));
    }
    const Json& by_format = benchmark_reports_[&item];
    if (by_format.contains(format)) reports.push_back(by_format[format]);
  }
  TurnTo(nullptr);
  return JoinBenchmarkReports(format, reports);
}

Json Campaign::CasesOf(const WorkItem& item) const {
  Json cases = Json::array();
  for (const std::string& variant : item.variants) {
    cases.push_back(ToJson(measured_.at(item.Id(variant))));
  }
  return cases;
}

const Json& Campaign::CalibrationFor(const WorkItem& item) {
  const auto [known, is_new] = calibrations_.try_emplace(
      {item.experiment->name(), item.calibrated_by}, Json::array());
  if (!is_new) return known->second;
  for (const WorkItem& other : work_.items) {
    if (other.experiment != item.experiment ||
        other.study != item.calibrated_by) {
      continue;
    }
    for (const Json& line : CasesOf(other)) known->second.push_back(line);
  }
  return known->second;
}

// If the process is lost, that ends the variant that was running, and the
// others start again without it. If none was running, it ends them all.
absl::StatusOr<std::vector<Case>> Campaign::Measure(const WorkItem& item) {
  std::vector<Case> cases;
  for (std::vector<std::string> left = item.variants; !left.empty();) {
    const absl::StatusOr<Json> answer =
        item.Ask("measure", left,
                 {{"gpu", gpu_},
                  {"calibration", CalibrationFor(item)},
                  {"insist_on_control", item.is_first_of_study}});
    if (answer.ok()) {
      for (const Json& line : (*answer)["cases"]) {
        ASSIGN_OR_RETURN(cases.emplace_back(), CaseFromJson(line));
      }
      benchmark_reports_[&item] = (*answer)["benchmark_reports"];
      break;
    }
    const std::string& culprit = item.experiment->running();
    std::erase_if(left, [&](const std::string& variant) {
      if (!culprit.empty() && variant != culprit) return false;
      cases.push_back({.id = item.Id(variant), .baseline = item.variants[0]});
      cases.back().End(answer.status());
      return true;
    });
  }
  std::ranges::sort(cases, {}, [&](const Case& result) {
    return std::ranges::find(item.variants, result.id.variant);
  });
  return cases;
}

}  // namespace streamlab
