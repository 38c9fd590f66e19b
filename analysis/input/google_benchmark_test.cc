#include "analysis/input/google_benchmark.h"

#include <string>
#include <vector>

#include "common/testing/support.h"

namespace streamlab::analysis {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

// The first row is on line 3.
constexpr char kStart[] =
    R"({"context": {"host_name": "mine", "num_cpus": 2, "mhz_per_cpu": 900, "caches": [{}]},
"benchmarks": [
)";

auto Import(const std::string& rows) {
  return ImportGoogleBenchmark(kStart + rows + "\n]}\n", "b.json");
}

TEST(ImportGoogleBenchmark, TakesRepetitionsAsSamplesInAnyUnit) {
  const auto run = Import(R"(
    {"name": "Copy/pinned/size:8/2", "run_type": "iteration", "real_time": 2e6, "time_unit": "ns", "hits": 3},
    {"name": "Copy/pinned/size:8/2", "run_type": "iteration", "real_time": 3e3, "time_unit": "us", "hits": 5},
    {"name": "Copy/pinned/size:8/2", "run_type": "iteration", "real_time": 1, "real_time": 4, "time_unit": "s", "hits": -NaN},
    {"name": "Copy/pinned/size:8/2_cv", "run_type": "aggregate", "real_time": NaN},
    {"name": "Copy_BigO", "big_o": "N"}, {"name": "Copy_RMS", "rms": Infinity})")
                       .value();
  ASSERT_EQ(run.cases.size(), 1);
  EXPECT_EQ(run.cases[0].id.Path(), "benchmark/Copy/Copy/pinned");
  EXPECT_EQ(ToString(run.cases[0].id.params), "arg3=2 size=8");
  EXPECT_THAT(run.cases[0].samples_ms, ElementsAre(2, 3, 4000));
  EXPECT_EQ(run.cases[0].Metric("hits"), 4);
  EXPECT_EQ(run.Fact("cpu"), "2 CPUs at 900 MHz");
  EXPECT_EQ(run.Fact("host_name"), "");
}

TEST(ImportGoogleBenchmark, KnowsOldAggregatesByTheirSet) {
  const auto run = Import(R"(
    {"name": "A", "real_time": 1e6}, {"name": "A_mean", "real_time": 9e6}, {"name": "A_stddev", "real_time": 9e6},
    {"name": "B_mean", "real_time": 9e6}, {"name": "B_median", "real_time": 2e6}, {"name": "B_stddev", "real_time": 0},
    {"name": "Find_mean", "real_time": 3e6})")
                       .value();
  ASSERT_EQ(run.cases.size(), 3);
  EXPECT_THAT(run.cases[0].samples_ms, ElementsAre(1));
  EXPECT_THAT(run.cases[1].samples_ms, ElementsAre(2));
  EXPECT_THAT(run.cases[1].reason, HasSubstr("only aggregates"));
  EXPECT_EQ(run.cases[2].id.variant, "Find_mean");
}

TEST(ImportGoogleBenchmark, GivesNoTimeToErrorsAndSkips) {
  const auto run = Import(R"(
    {"name": "A", "real_time": 1}, {"name": "A", "error_occurred": true, "error_message": "broke", "real_time": 0},
    {"name": "B", "skipped": true, "skip_message": "later"}, {"name": "C", "real_time": nan})")
                       .value();
  ASSERT_EQ(run.cases.size(), 3);
  EXPECT_EQ(run.cases[0].status, CaseStatus::kFailed);
  EXPECT_EQ(run.cases[0].reason, "broke");
  EXPECT_THAT(run.cases[0].samples_ms, ElementsAre());
  EXPECT_EQ(run.cases[1].status, CaseStatus::kSkipped);
  EXPECT_EQ(run.cases[2].status, CaseStatus::kFailed);
}

TEST(ImportGoogleBenchmark, KeepsOddNamesWholeAndApart) {
  const auto run = Import(R"({"name": "F<a, \"NaN\">", "real_time": 1},
    {
      "name": "Old<"b">\c",
      "real_time": 1
    },
    {"name": "G/a:1/b:2", "real_time": 1}, {"name": "G/b:2/a:1", "real_time": 1}, {"name": "G/verdict:1/01", "real_time": 1})")
                       .value();
  std::vector<std::string> variants;
  variants.reserve(run.cases.size());
  for (const Case& result : run.cases) variants.push_back(result.id.variant);
  EXPECT_THAT(variants, ElementsAre("F<a, \"NaN\">", "Old<\"b\">\\c", "G",
                                    "G/b:2/a:1", "G/verdict:1/01"));
}

TEST(ImportGoogleBenchmark, SurvivesACutAnywhereAfterTheFirstRow) {
  const std::string rest = R"(, {"name": "B}", "real_time": 1.5e+01)";
  for (size_t length = 0; length <= rest.size(); ++length) {
    const auto run = ImportGoogleBenchmark(
        kStart + std::string(R"({"name": "A", "real_time": 1})") +
            rest.substr(0, length),
        "b.json");
    ASSERT_OK(run) << length;
    EXPECT_EQ(run->cases.size(), 1);
    EXPECT_THAT(run->warnings,
                ElementsAre(HasSubstr("b.json:3: the file is cut short")));
  }
}

TEST(ImportGoogleBenchmark, NamesTheLineOfDamage) {
  const std::string good = "{\"name\": \"A\", \"real_time\": 1},\n";
  EXPECT_THAT(Import(good + R"({"name": "B", "real_time": -1})"),
              FailsWith("b.json:4: \"real_time\" is a negative time"));
  EXPECT_THAT(Import(good + R"({"name": "B", "real_time": "1"})"),
              FailsWith("b.json:4: \"real_time\" is missing"));
  EXPECT_THAT(
      Import(good + R"({"name": "B", "real_time": 1, "time_unit": "h"})"),
      FailsWith("b.json:4: \"time_unit\""));
  EXPECT_THAT(Import(good + "{}"), FailsWith("b.json:4: \"name\" is missing"));
  EXPECT_THAT(Import(good + "oops"), FailsWith("b.json:4: not valid JSON"));
  EXPECT_THAT(Import(std::string(100'000, '[')), FailsWith("nested deeper"));
}

}  // namespace
}  // namespace streamlab::analysis
