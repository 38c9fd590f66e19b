#include "experiments/whole_networks/lib/model_advice.h"

#include <map>
#include <string>
#include <vector>

#include "common/testing/support.h"

namespace streamlab {
namespace {

using ::testing::StartsWith;

std::string AdviceFor(const std::map<std::string, double>& times) {
  std::vector<Case> cases;
  cases.reserve(times.size());
  for (const auto& [variant, ms] : times) {
    cases.push_back({.id = {.variant = variant, .params = {{"batch", 1}}},
                     .baseline = "torch_graph",
                     .samples_ms = std::vector(ms > 0 ? 9 : 0, ms),
                     .labels = {{"plan", "That of " + variant + "."}}});
  }
  return AdviseOnModel(cases);
}

TEST(ModelAdvice, AsksForMoreEffortOnlyForAClearGain) {
  EXPECT_THAT(
      AdviceFor({{"torch_eager", 9}, {"torch_graph", 3}, {"parallel", 2.9}}),
      StartsWith("Use torch_graph"));
  EXPECT_EQ(AdviceFor({{"torch_graph", 3}, {"compiled_parallel", 1}}),
            "Use compiled_parallel: streamlab.parallelize(torch.compile(fn), "
            "*inputs). It runs at 3.00x the speed of torch_graph. That of "
            "compiled_parallel.");
}

TEST(ModelAdvice, PrefersPyTorchsOwnModeUnlessTheBackendClearlyBeatsIt) {
  EXPECT_THAT(
      AdviceFor(
          {{"torch_graph", 3}, {"reduce_overhead", 2}, {"backend", 1.95}}),
      StartsWith(
          R"(Use reduce_overhead: torch.compile(fn, mode="reduce-overhead").)"));
  EXPECT_EQ(
      AdviceFor({{"torch_eager", 8}, {"reduce_overhead", 4}, {"backend", 2}}),
      R"(Use backend: torch.compile(fn, backend="streamlab"). It runs at )"
      "4.00x the speed of torch_eager and 2.00x the speed of "
      "reduce_overhead. That of backend.");
}

TEST(ModelAdvice, HasAnAnswerWithNoGraphOrNoGpu) {
  EXPECT_THAT(AdviceFor({{"torch_eager", 9}, {"torch_graph", 0}}),
              StartsWith("Use torch_eager"));
  EXPECT_EQ(AdviceFor({{"torch_graph", 0}}),
            "With no GPU, here is the plan. That of torch_graph.");
}

}  // namespace
}  // namespace streamlab
