#include "experiments/whole_networks/lib/model_advice.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/base/format.h"
#include "common/results/recommendation.h"

namespace streamlab {
namespace {

// The variants that a user could choose, from the simplest, and their code.
constexpr std::pair<const char*, const char*> kWays[] = {
    {"torch_eager", "call the function as it is"},
    {"torch_graph",
     "a plain CUDA graph, from torch.cuda.graph or "
     "streamlab.parallelize(fn, *inputs, max_streams=1)"},
    {"parallel", "streamlab.parallelize(fn, *inputs)"},
    {"reduce_overhead", R"(torch.compile(fn, mode="reduce-overhead"))"},
    {"backend", R"(torch.compile(fn, backend="streamlab"))"},
    {"torch_compile",
     "a plain CUDA graph of torch.compile(fn), from torch.cuda.graph or "
     "streamlab.parallelize(torch.compile(fn), *inputs, max_streams=1)"},
    {"compiled_parallel", "streamlab.parallelize(torch.compile(fn), *inputs)"}};

bool IsPyTorchsOwn(const std::string& variant) {
  return variant.starts_with("torch_") || variant == "reduce_overhead";
}

// Returns the variant whose plan says what streams do for this way of running.
const char* PlannedLike(const std::string& variant) {
  if (variant == "backend" || variant == "reduce_overhead") return "backend";
  return absl::StrContains(variant, "compile") ? "compiled_parallel"
                                               : "parallel";
}

std::string AdviseOnBatch(int64_t /*batch*/,
                          const std::vector<const Case*>& cases) {
  std::map<std::string, Case> by_variant;
  for (const Case* result : cases) by_variant[result->id.variant] = *result;
  std::vector<const Case*> timed;
  for (const auto& [variant, code] : kWays) {
    if (by_variant[variant].samples_ms.empty()) continue;
    timed.push_back(&by_variant[variant]);
    // A model that can't be captured has no graph to be held against.
    by_variant[variant].baseline = by_variant["torch_graph"].samples_ms.empty()
                                       ? timed[0]->id.variant
                                       : "torch_graph";
  }
  if (timed.empty()) {
    const std::string plan = by_variant["torch_graph"].Label("plan");
    return plan.empty() ? "No variant ran, so there is nothing to recommend."
                        : "With no GPU, here is the plan. " + plan;
  }
  const std::vector<Gain> gains = GainsOverBaselines(timed);
  if (gains.empty()) return kTooFewSamples;
  const Gain& best = Choose(gains);
  const std::string& name = best.result->id.variant;
  std::vector<std::string> ratios;
  for (const Gain& other : gains) {
    if (&other == &best || !IsPyTorchsOwn(other.result->id.variant)) continue;
    ratios.push_back(absl::StrCat(FormatRatio(best.value / other.value),
                                  " the speed of ", other.result->id.variant));
  }
  const Case& planned = by_variant[PlannedLike(name)];
  return std::string(absl::StripTrailingAsciiWhitespace(absl::StrCat(
      "Use ", name, ": ",
      std::ranges::find_if(kWays,
                           [&](const auto& way) { return way.first == name; })
          ->second,
      ". ",
      ratios.empty() ? ""
                     : "It runs at " + absl::StrJoin(ratios, " and ") + ". ",
      planned.Label("plan"))));
}

}  // namespace

std::string AdviseOnModel(absl::Span<const Case> cases) {
  return AdviseOnEachBatch(cases, AdviseOnBatch);
}

}  // namespace streamlab
