#include "experiments/conv_branches/lib/recommendation.h"

#include <algorithm>
#include <optional>
#include <ranges>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/base/format.h"
#include "common/results/recommendation.h"
#include "common/results/statistics.h"

namespace streamlab {
namespace {

Estimate Speedup(const Case& slow, const Case& fast) {
  return EstimateSpeedup(slow.samples_ms, fast.samples_ms)
      .value_or(Estimate{1});
}

std::string WithInterval(const Estimate& speedup) {
  return absl::StrCat(FormatRatio(speedup.value), " (95% interval ",
                      FormatNumber(speedup.interval->low), " to ",
                      FormatNumber(speedup.interval->high), ")");
}

// The steps from serial to `variant`, each with what it gains by itself.
std::string Reason(const Outcome& outcome, const std::string& variant) {
  std::vector<std::string> steps;
  const auto step = [&](const char* what, const std::string& from,
                        const std::string& to) {
    if (outcome.Find(from) == nullptr || outcome.Find(to) == nullptr) return;
    steps.push_back(absl::StrCat(
        what, " gives ",
        FormatRatio(Speedup(*outcome.Find(from), *outcome.Find(to)).value)));
  };
  const bool graph = (variant.ends_with("_graph") || variant == "planned") &&
                     outcome.Find("serial_graph") != nullptr;
  if (graph) step("saving launches", "serial", "serial_graph");
  if (variant != "serial_graph") {
    step(variant.starts_with("merged") ? "merging first layers into one call"
                                       : "running branches side by side",
         graph ? "serial_graph" : "serial", variant);
  }
  return absl::StrJoin(steps, " and ");
}

}  // namespace

std::string Recommend(const Outcome& outcome) {
  const Case& serial = *outcome.Find("serial");
  std::vector<const Case*> candidates;
  for (const char* variant : {"serial", "serial_graph", "streams", "merged",
                              "branch_graph", "planned", "merged_graph"}) {
    if (const Case* timed = outcome.Find(variant)) candidates.push_back(timed);
  }
  const std::vector<Gain> gains = GainsOverBaselines(candidates);
  if (gains.empty()) return kTooFewSamples;
  if (gains.size() == 1) {
    return "Only serial was timed, so there is nothing to recommend.";
  }
  const Case* best = Choose(gains).result;
  const Case* runner_up =
      std::ranges::max(gains | std::views::drop(1), {}, &Gain::value).result;
  if (best == &serial) {
    return absl::StrCat(
        "Use serial, which needs no extra memory: the best of the others, ",
        runner_up->id.variant, ", runs at only ",
        WithInterval(Speedup(serial, *runner_up)), " its speed, because ",
        Reason(outcome, runner_up->id.variant), ".");
  }
  const double extra = best->Metric("peak_device_bytes").value_or(0) -
                       serial.Metric("peak_device_bytes").value_or(0);
  return absl::StrCat("Use ", best->id.variant, ": it runs at ",
                      WithInterval(Speedup(serial, *best)),
                      " the speed of serial, with ",
                      extra > 0 ? FormatBytes(extra) + " of" : "no",
                      " extra memory in tensors and workspaces, because ",
                      Reason(outcome, best->id.variant), ".");
}

}  // namespace streamlab
