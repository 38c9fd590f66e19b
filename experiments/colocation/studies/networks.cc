// ResNet-50 answers requests at batch 1 while another copy of it trains, both
// from PyTorch. What does streamlab.reserve_sms gain over a priority, and what
// does it cost the training?
//
// torch/torch_peer.py has the variants.

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/harness/study.h"
#include "common/results/statistics.h"
#include "experiments/colocation/lib/arrangements.h"

namespace streamlab {
namespace {

constexpr int kRequests = 100;  // A sample spans several training steps.
constexpr int kPauseMs = 2;     // From an answer to the next request.

// The time of a training step in each sample, by variant.
using StepTimes = std::map<std::string, std::vector<double>>;

void AddRequestMetrics(const std::shared_ptr<StepTimes>& steps_ms,
                       const std::string& variant,
                       const std::vector<Sample>& samples, Metrics& metrics) {
  std::vector<double> latencies_ms;
  std::vector<double>& own_steps_ms = (*steps_ms)[variant];
  for (const Sample& sample : samples) {
    const Timing& timing = sample[0];
    latencies_ms.insert(latencies_ms.end(), timing.latencies_ms.begin(),
                        timing.latencies_ms.end());
    own_steps_ms.push_back(timing.card_ms);
  }
  AddLatencyMetrics(latencies_ms, metrics);
  SetEstimate("step_ms", EstimateMedian(own_steps_ms), metrics);
}

void AddRatesKept(const std::shared_ptr<StepTimes>& steps_ms,
                  const Outcome& outcome) {
  const Case* alone = outcome.Find("alone");
  for (Case* result : outcome.cases) {
    if (alone == nullptr || result == alone) continue;
    if (const auto kept = EstimateSpeedup(steps_ms->at("alone"),
                                          steps_ms->at(result->id.variant))) {
      SetEstimate("background_fraction", *kept, result->metrics);
    }
  }
}

void Define(Point& point) {
  const auto steps_ms = std::make_shared<StepTimes>();
  for (const char* variant :
       {"alone", "streams", "priority", "reserved", "exclusive"}) {
    point.AddPeer(variant).WithMetrics(
        std::bind_front(AddRequestMetrics, steps_ms, variant));
  }
  point.SetPeerJob(absl::StrCat(R"({"requests": )", kRequests,
                                R"(, "pause_ms": )", kPauseMs, "}"));
  point.TakeAtLeast(SamplesForP99(kRequests));
  point.AfterTiming(std::bind_front(AddRatesKept, steps_ms));
  point.AfterTiming(CompareArrangements);
}

STREAMLAB_STUDY({
    .name = "networks",
    .baseline = "alone",
    .axes = {{.name = "reserved_sms", .max = 1024, .centre = 32},
             {.name = "batch", .min = 2, .max = 1024, .centre = 128}},
    .grids = {{Preset::kSmoke, {{"batch", {8}}}},
              {Preset::kQuick, {}},
              {Preset::kPaper, {{"reserved_sms", {16, 24, 48}}}}},
    .define = Define,
});

}  // namespace
}  // namespace streamlab
