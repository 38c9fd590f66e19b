#include "experiments/threads_vs_processes/lib/sharing_advice.h"

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "common/testing/support.h"

namespace streamlab {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

// `speedups` are at 1, 2, 4 and 8 instances. Each point's host is `drift` times
// slower than the last one's.
std::vector<Case> Measured(std::map<std::string, std::vector<double>> speedups,
                           double drift = 1, double control = 1) {
  speedups["serial"] = {1, 1, 1, 1};
  const auto samples = [](double ms) {
    return std::vector{ms, 0.99 * ms, 1.01 * ms, ms, ms};
  };
  std::vector<Case> cases;
  for (const auto& [way, values] : speedups) {
    double serial_ms = 10;
    for (int64_t instances = 1; const double speedup : values) {
      cases.push_back(
          {.id = {"", "own_job", way, {{"instances", instances}, {"batch", 3}}},
           .baseline = "serial",
           .samples_ms = samples(serial_ms / speedup),
           .labels = {{"processor", "gpu"}, {"function", "build"}}});
      if (way == "serial") {
        cases.back().control_ms = samples(control * serial_ms);
      }
      instances *= 2;
      serial_ms *= 2 * drift;
    }
  }
  return cases;
}

TEST(SharingAdvice, NamesTheWayAndWhereItStopsGainingWhateverTheDrift) {
  for (const double drift : {0.7, 1.0, 1.5}) {
    EXPECT_THAT(
        AdviseOnSharing(Measured({{"threads", {1, 1, 0.9, 0.9}},
                                  {"processes", {1, 1.8, 3, 3.1}},
                                  {"mps", {1, 1.8, 3.1, 3.1}}},
                                 drift)),
        AllOf(HasSubstr("Use processes, with 4 instances: that serves 3.00x"),
              HasSubstr("Nothing is gained past 4, up to the 8 tried"),
              HasSubstr("GIL"), HasSubstr("mps 3.10x, threads 1.00x"),
              HasSubstr(
                  "\n        fn, inputs = build(3, torch.device(\"cuda\"))\n"),
              HasSubstr("for _ in range(4):"), Not(HasSubstr("$"))));
  }
}

TEST(SharingAdvice, AGainWithinTheControlsNoiseIsNone) {
  const std::map<std::string, std::vector<double>> speedups = {
      {"streams", {1, 1.2}}, {"processes", {1, 0.9}}};
  EXPECT_THAT(
      AdviseOnSharing(Measured(speedups)),
      AllOf(HasSubstr("Use streams, with 2"), HasSubstr("more may gain")));
  EXPECT_THAT(AdviseOnSharing(Measured(speedups, 1, /*control=*/0.85)),
              HasSubstr("Use serial"));
}

TEST(SharingAdvice, BlamesTheCardOnlyIfGraphsGainNothingEither) {
  EXPECT_THAT(AdviseOnSharing(Measured({{"processes", {1, 1}}})),
              AllOf(HasSubstr("don't show why"), Not(HasSubstr("the card"))));
  EXPECT_THAT(
      AdviseOnSharing(Measured({{"processes", {1, 1}}, {"graphs", {1, 1}}})),
      HasSubstr("the card is the limit"));
}

TEST(SharingAdvice, BlamesTheCoresOnlyIfTheyWereBusy) {
  for (const auto& [busy, words] :
       {std::pair(0.34, "0.340 of the 2 cores busy, and these measurements"),
        std::pair(1.9, "1.90 of the 2 cores busy, which leaves little")}) {
    std::vector<Case> cases = Measured({{"processes", {1, 1}}});
    for (Case& result : cases) {
      result.labels["processor"] = "cpu";
      result.metrics = {{"busy_cores", busy}, {"usable_cores", 2}};
    }
    EXPECT_THAT(AdviseOnSharing(cases), HasSubstr(words));
  }
}

TEST(SharingAdvice, GivesNoReasonThatRestsOnAWayThatWasNotTimed) {
  EXPECT_THAT(
      AdviseOnSharing(Measured({{"processes", {1, 2}}})),
      AllOf(HasSubstr("time threads beside it"), Not(HasSubstr("GIL"))));
}

TEST(SharingAdvice, SaysFirstWhatWasNotVerifiedEvenWithNoAdvice) {
  for (std::vector<Case> cases : {Measured({}), Measured({{"mps", {1, 2}}})}) {
    cases[0].labels["unverified"] = "Nothing was.";
    EXPECT_THAT(AdviseOnSharing(cases),
                testing::StartsWith("Warning: Nothing was.\n"));
  }
}

TEST(SharingAdvice, ABatchIsOnlyOfferedForSharedWeights) {
  EXPECT_THAT(
      AdviseOnSharing(Measured({{"batched", {1, 2, 4, 4}}})),
      AllOf(HasSubstr("Use serial"), HasSubstr("processes weren't timed"),
            HasSubstr("same weights, one at 4 times the batch")));
}

TEST(SharingAdvice, WarnsOfALargeGainThatNoiseHidesAndOfADisturbance) {
  std::vector<Case> cases = Measured({{"graphs", {18}}, {"mps", {2}}});
  EXPECT_THAT(AdviseOnSharing(cases),
              AllOf(HasSubstr("Use graphs"), Not(HasSubstr("vary")),
                    Not(HasSubstr("disturbed"))));
  cases[0].samples_ms[0] = 20;
  cases[0].labels["disturbed"] = "1 other process had the card open";
  EXPECT_THAT(
      AdviseOnSharing(cases),
      AllOf(HasSubstr("Use mps"), HasSubstr("samples of graphs vary too much"),
            HasSubstr("disturbed: 1 other process")));
}

TEST(SharingAdvice, SaysWhenOneInstanceAloneServesMore) {
  for (const double drift : {1.0, 3.0}) {
    std::vector<Case> cases = Measured({{"threads", {1, 2}}}, drift);
    for (Case& result : cases) {
      result.metrics["requests_per_s"] = static_cast<double>(std::get<int64_t>(
                                             result.id.params["instances"])) /
                                         result.samples_ms[0];
    }
    EXPECT_EQ(absl::StrContains(AdviseOnSharing(cases),
                                "served more with 1 instance"),
              drift > 1);
  }
}

TEST(SharingAdvice, SaysWhenItCannotTell) {
  std::vector<Case> cases = Measured({{"threads", {1, 2}}});
  for (Case& result : cases) result.samples_ms.resize(3);
  EXPECT_THAT(AdviseOnSharing(cases), HasSubstr("too few samples"));
  for (Case& result : cases) result.End(absl::InternalError("it raised"));
  EXPECT_THAT(AdviseOnSharing(cases), HasSubstr("didn't run"));
  EXPECT_THAT(AdviseOnSharing(Measured({})), HasSubstr("Only serial"));
}

}  // namespace
}  // namespace streamlab
