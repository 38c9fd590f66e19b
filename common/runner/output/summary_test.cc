#include "common/runner/output/summary.h"

#include <sstream>
#include <string>
#include <vector>

#include "common/testing/support.h"

namespace streamlab {
namespace {

using ::testing::HasSubstr;

// A case of each study, which takes `ms`.
streamlab::Run RunOn(const std::string& card,
                     const std::vector<std::string>& studies, double ms) {
  streamlab::Run run = {.provenance = {{"card", card}}};
  for (const std::string& study : studies) {
    run.studies.push_back({.experiment = "e", .name = study});
    run.cases.push_back({.id = {"e", study, "serial"},
                         .baseline = "serial",
                         .samples_ms = {ms}});
  }
  return run;
}

TEST(PrintTables, GivesNoNumberThatRestsOnAnOverloadedCase) {
  auto run = RunOn("X1", {"s"}, 2);
  run.studies[0].presentation.columns = {"p99_ms"};
  run.cases.push_back({.id = {"e", "s", "starved"},
                       .baseline = "serial",
                       .samples_ms = {40},
                       .metrics = {{"late_fraction", 1}, {"p99_ms", 56}},
                       .latencies_ms = {56, 40, 20}});
  std::ostringstream out;
  PrintTables(run, out);
  EXPECT_THAT(out.str(), testing::ContainsRegex("starved +overloaded\n"));
  EXPECT_THAT(out.str(), HasSubstr("never drained"));

  for (Case& result : run.cases) result.baseline = "starved";
  out.str("");
  PrintTables(run, out);
  EXPECT_THAT(out.str(), testing::ContainsRegex("serial +2.00 ms\n"));
}

TEST(PrintRecorded, TakesEachStudyFromTheFirstRunThatHasIt) {
  auto here = RunOn("", {"s", "t"}, 1);
  here.provenance["gpu_skipped"] = "no driver";
  for (Case& result : here.cases) {
    result.End(absl::UnimplementedError("no driver"));
  }
  std::ostringstream out;
  PrintRecorded({RunOn("X1", {"s"}, 2), RunOn("X2", {"s", "t"}, 3)}, here, out);
  const std::string text = out.str();
  const std::string second = text.substr(text.find("recorded on X2"));
  EXPECT_THAT(text, HasSubstr("2.00 ms"));
  EXPECT_THAT(second, HasSubstr("e/t"));
  EXPECT_THAT(second, testing::Not(HasSubstr("e/s")));
}

}  // namespace
}  // namespace streamlab
