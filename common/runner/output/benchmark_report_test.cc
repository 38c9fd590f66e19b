#include "common/runner/output/benchmark_report.h"

#include <map>
#include <string>
#include <vector>

#include "common/results/json.h"
#include "common/testing/support.h"

namespace streamlab {
namespace {

// The rows of the JSON report, by name. Of one name, the last is kept.
std::map<std::string, Json> Rows(const std::vector<std::string>& flags,
                                 Json* context = nullptr) {
  const Options options = ParseOptions(flags).value();
  const Case timed = {.id = {"e", "s", "v", {{"n", 2}}},
                      .samples_ms = {1, 2, 6},
                      .metrics = {{"cpu_ms", 0.5}, {"executions", 4}},
                      .control_ms = {0, 0, 0}};
  const Json report =
      Json::parse(BenchmarkReport({timed, {.status = CaseStatus::kFailed}},
                                  options.benchmark_file, options));
  if (context != nullptr) *context = report["context"];
  std::map<std::string, Json> rows;
  for (const Json& row : report["benchmarks"]) rows[row["name"]] = row;
  return rows;
}

TEST(BenchmarkReport, HasEachSampleAndTheLibrarysAggregates) {
  const std::map<std::string, Json> rows = Rows({});
  const std::string name = "e/s/v/n:2/repeats:3/manual_time";
  EXPECT_EQ(rows.size(), 10);
  EXPECT_EQ(rows.at(name)["iterations"], 4);
  EXPECT_EQ(rows.at(name)["repetition_index"], 2);
  EXPECT_DOUBLE_EQ(rows.at(name)["cpu_time"], 0.5);
  for (const auto& [ending, value] :
       std::map<std::string, double>{{"", 6},
                                     {"_mean", 3},
                                     {"_median", 2},
                                     {"_stddev", 2.6458},
                                     {"_cv", 0.8819}}) {
    EXPECT_NEAR(rows.at(name + ending)["real_time"], value, 1e-4) << ending;
  }
}

TEST(BenchmarkReport, FollowsTheLibrarysFlags) {
  Json context;
  const std::map<std::string, Json> rows =
      Rows({"--benchmark_report_aggregates_only", "--benchmark_time_unit=us",
            "--benchmark_repetitions=3", "--benchmark_context=a=1,b=2"},
           &context);
  EXPECT_EQ(rows.size(), 8);
  EXPECT_DOUBLE_EQ(rows.at("e/s/v/n:2/manual_time_median")["real_time"], 2000);
  EXPECT_EQ(context["b"], "2");
}

}  // namespace
}  // namespace streamlab
