#include "common/results/recommendation.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/results/drift.h"

namespace streamlab {

std::vector<Gain> GainsOverBaselines(absl::Span<const Case* const> cases) {
  std::map<CaseId, const Case*> timed;
  for (const Case* result : cases) {
    if (result->status == CaseStatus::kOk) timed[result->id] = result;
  }
  std::vector<Gain> gains;
  for (const Case* result : cases) {
    CaseId id = result->id;
    id.variant = result->baseline;
    if (!timed.contains(result->id) || !timed.contains(id)) continue;
    const Case& baseline = *timed.at(id);
    const std::optional<Estimate> speedup =
        EstimateSpeedup(baseline.samples_ms, result->samples_ms);
    if (!speedup || !speedup->interval) continue;
    const double control =
        baseline.control_ms.empty()
            ? 1
            : Median(baseline.control_ms) / Median(baseline.samples_ms);
    gains.push_back({result, speedup->value, *speedup->interval,
                     std::max({control, 1 / control,
                               WasInterleaved(*result) ? 1 : kAssumedDrift})});
  }
  return gains;
}

bool ClearlyBeats(const Gain& one, const Gain& other) {
  constexpr double kLeastGain = 1.05;
  const double noise = std::max(one.noise, other.noise);
  return one.value > kLeastGain * noise * other.value &&
         one.interval.low > other.value;
}

const Gain& Choose(absl::Span<const Gain> simplest_first) {
  const Gain* choice = simplest_first.data();
  for (const Gain& candidate : simplest_first) {
    if (ClearlyBeats(candidate, *choice)) choice = &candidate;
  }
  return *choice;
}

std::string AdviseOnEachBatch(
    absl::Span<const Case> cases,
    absl::FunctionRef<std::string(int64_t, const std::vector<const Case*>&)>
        advise) {
  std::map<int64_t, std::vector<const Case*>> by_batch;
  for (const Case& result : cases) {
    by_batch[std::get<int64_t>(result.id.params.at("batch"))].push_back(
        &result);
  }
  std::string text;
  for (const auto& [batch, of_batch] : by_batch) {
    absl::StrAppend(
        &text, text.empty() ? "" : "\n",
        by_batch.size() > 1 ? absl::StrCat("At batch ", batch, ": ") : "",
        advise(batch, of_batch));
  }
  return text;
}

}  // namespace streamlab
