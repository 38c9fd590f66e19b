#include "common/harness/measure/demonstration.h"

#include <cstdint>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/harness/measure/case_metrics.h"
#include "common/schedule/checker.h"

namespace streamlab {
namespace {

std::string CheckersReport(const Schedule& schedule) {
  constexpr int kLimit = 1000;
  const std::vector<Problem> problems = Check(schedule, kLimit);
  std::set<std::pair<uint32_t, uint32_t>> lines;
  std::vector<std::string> races;
  int count = 0;
  for (const Problem& problem : problems) {
    if (problem.kind != Problem::Kind::kRace) continue;
    ++count;
    if (lines
            .emplace(schedule.operations()[problem.operation].where.line(),
                     schedule.operations()[problem.other].where.line())
            .second) {
      races.push_back(Describe(schedule, problem));
    }
  }
  if (races.empty()) return "The checker finds no race.";
  return absl::StrCat("Races that the checker finds: ", count,
                      problems.size() == kLimit ? " or more" : "",
                      ". The first for each pair of source lines: ",
                      absl::StrJoin(races, "; "), ".");
}

}  // namespace

absl::Status Observe(const VariantDefinition& variant, Trial& trial,
                     const Evaluation& expected, Case& result) {
  const absl::StatusOr<Sample> warm_up = trial.Run();
  if (!warm_up.ok()) {
    if (!variant.is_plain() || variant.workers) {
      return warm_up.status();
    }
    result.status = CaseStatus::kObserved;
    result.labels["output"] = "none";
    result.labels["error"] = result.reason = warm_up.status().message();
    return absl::OkStatus();
  }
  const int runs = variant.demonstration_runs;
  int wrong = 0;
  absl::Status first;
  for (int run = 0; run < runs; ++run) {
    const absl::Status verified = trial.Verify(expected);
    if (!verified.ok() && !absl::IsDataLoss(verified)) return verified;
    wrong += verified.ok() ? 0 : 1;
    first.Update(verified);
  }
  if (variant.is_plain()) {
    ASSIGN_OR_RETURN(const Sample sample, trial.Run());
    AddSampleMetrics(variant, {sample}, result);
  }
  result.status = CaseStatus::kObserved;
  result.labels["output"] = wrong == 0 ? "right" : "wrong";
  result.reason = wrong == 0 ? "Its output was right this time"
                             : absl::StrCat("It gave a ", first.message());
  if (runs > 1) {
    result.metrics["runs"] = runs;
    result.metrics["wrong_fraction"] = static_cast<double>(wrong) / runs;
    result.reason =
        absl::StrCat("Its output was wrong in ", wrong, " of ", runs, " runs");
  }
  return Probe(variant, trial, result);
}

void CloseDemonstration(const VariantDefinition& variant, Case& result) {
  if (result.status == CaseStatus::kFailed) return;
  result.reason = absl::StrCat(
      variant.is_plain() ? "" : CheckersReport(variant.MakeSchedule()) + " ",
      result.status == CaseStatus::kSkipped ? "It wasn't run: " : "",
      result.reason, ".");
  result.status = CaseStatus::kObserved;
}

}  // namespace streamlab
