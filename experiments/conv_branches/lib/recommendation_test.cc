#include "experiments/conv_branches/lib/recommendation.h"

#include <map>
#include <string>
#include <vector>

#include "common/testing/support.h"

namespace streamlab {
namespace {

std::string For(const std::map<std::string, double>& times,
                size_t samples = 9) {
  std::vector<Case> cases;
  cases.reserve(times.size());
  Outcome outcome;
  for (const auto& [variant, ms] : times) {
    cases.push_back({.id = {.variant = variant},
                     .baseline = "serial",
                     .samples_ms = std::vector(samples, ms),
                     .metrics = {{"peak_device_bytes",
                                  variant == "branch_graph" ? 3e6 : 1e6}}});
    outcome.cases.push_back(&cases.back());
  }
  return Recommend(outcome);
}

TEST(Recommend, TellsSavedLaunchesFromParallelism) {
  EXPECT_EQ(For({{"serial", 6},
                 {"streams", 7},
                 {"serial_graph", 3},
                 {"branch_graph", 2}}),
            "Use branch_graph: it runs at 3.00x (95% interval 3.00 to 3.00) "
            "the speed of serial, with 2.00 MB of extra memory in tensors and "
            "workspaces, because saving launches gives 2.00x and running "
            "branches side by side gives 1.50x.");
}

TEST(Recommend, PrefersTheSimplerOfTwoThatAreTheSame) {
  EXPECT_THAT(For({{"serial", 6}, {"serial_graph", 3}, {"branch_graph", 2.98}}),
              testing::StartsWith("Use serial_graph: it runs at 2.00x"));
  EXPECT_THAT(
      For({{"serial", 6}, {"streams", 5.95}, {"merged", 7}}),
      testing::StartsWith("Use serial, which needs no extra memory: the best "
                          "of the others, streams, runs at only 1.01x"));
}

TEST(Recommend, NeedsSamplesAndAChoice) {
  EXPECT_THAT(For({{"serial", 6}, {"streams", 1}}, 3),
              testing::HasSubstr("too few samples"));
  EXPECT_THAT(For({{"serial", 6}}), testing::HasSubstr("nothing to recommend"));
}

}  // namespace
}  // namespace streamlab
