#include "analysis/tables/study_tables.h"

#include <string>
#include <vector>

#include "absl/strings/str_split.h"
#include "analysis/judge/test_runs.h"
#include "analysis/tables/headline.h"
#include "common/testing/support.h"

namespace streamlab::analysis {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::StartsWith;

TEST(ResultTable, ShowsEveryCaseAndEachReasonOnce) {
  const Analysed data({RunOf(
      {Timed("serial", At(1), 4),
       Timed("fast", At(1), 1, {{"floor_ms", 0.5}, {"p99_ms", 7}}),
       Stopped(Timed("serial", At(2), 1), CaseStatus::kSkipped, "too big"),
       Stopped(Timed("fast", At(2), 1), CaseStatus::kSkipped, "too big")},
      {.columns = {"p99_ms", "absent"}})});
  const Table table = ResultTable(data.study());
  EXPECT_THAT(ToMarkdown(table),
              StartsWith("| n | variant | median | speed-up (95%) | verdict | "
                         "x floor | p99 latency | note |\n"));
  ASSERT_EQ(table.lines.size(), 4);
  EXPECT_THAT(table.lines[1].cells,
              ElementsAre("1", "fast", "1.00 ms", StartsWith("4.00x (3.9"),
                          "faster", "2.00x", "7.00 ms", ""));
  EXPECT_THAT(table.lines[3].cells,
              ElementsAre("2", "fast", "", "", "skipped", "", "", "(1)"));
  EXPECT_THAT(table.notes, ElementsAre("(1) skipped: too big", "On X1."));
  EXPECT_THAT(ToLatex(table),
              HasSubstr("\\addlinespace[2pt]\n2 & serial &  &  & skipped"));
}

TEST(ResultCsv, HasTheFixedColumnsAndNoTwoAlike) {
  const Params params = {{"status", int64_t{-1}}, {"text", "-1"}};
  const Analysed data({RunOf({Timed("serial", params, 0.125),
                              Stopped(Timed("=cmd", params, 1, {{"rate", 2}}),
                                      CaseStatus::kFailed, "a, b")})});
  std::vector<std::string> warnings;
  const std::vector<std::string> lines =
      absl::StrSplit(ResultCsv(data.study(), warnings), '\n');
  EXPECT_THAT(
      lines,
      ElementsAre("device,status,text,variant,median_ms,speedup,speedup_low,"
                  "speedup_high,verdict,baseline,status_,reason,samples,median_"
                  "low_ms,median_high_ms,floor_ratio,limit,rate",
                  StartsWith("X1,-1,'-1,serial,0.125,1,1,1,same,serial,ok,,9,"),
                  "X1,-1,'-1,'=cmd,,,,,,serial,failed,\"a, b\",0,,,,,", ""));
}

TEST(ResultTable, GivesTheWordsForEachVariant) {
  const Analysed data({RunOf({Timed("serial", {}, 4), Timed("fast", {}, 1)},
                             {.variant_words = {{"serial", "one stream"}}})});
  EXPECT_EQ(ResultTable(data.study()).notes.back(),
            "The variants: serial = one stream (C++); fast = fast (C++).");
}

TEST(ResultTable, NamesALimitOnlyIfSomeCaseHasOne) {
  const auto table_with = [](const Metrics& metrics) {
    const Analysed data(
        {RunOf({Timed("serial", {}, 4), Timed("fast", {}, 1, metrics)})});
    return ToMarkdown(ResultTable(data.study()));
  };
  EXPECT_THAT(table_with({}), testing::Not(HasSubstr("limited by")));
  EXPECT_THAT(table_with({{"issue_ms", 0.99}}),
              testing::AllOf(HasSubstr("limited by"), HasSubstr("unknown")));
}

TEST(OverloadedCase, HasNoNumberInAnyTable) {
  const Analysed data({RunOf(
      {Timed("serial", At(1), 4),
       Starved(Timed("slow", At(1), 77, {{"p99_ms", 77}, {"p99_ratio", 77}}))},
      {.columns = {"p99_ms", "p99_ratio"}, .headline = {{"slow"}}})});
  std::vector<std::string> warnings;
  for (const std::string& table : {ToMarkdown(ResultTable(data.study())),
                                   ResultCsv(data.study(), warnings),
                                   ToMarkdown(HeadlineTable(data.studies()))}) {
    EXPECT_THAT(table, testing::HasSubstr("overloaded"));
    EXPECT_THAT(table, testing::Not(testing::HasSubstr("77")));
  }
}

TEST(ResultTable, AllowsForDriftWhicheverSideWasTimedApartAndSaysWhy) {
  for (const int apart : {0, 1}) {
    auto run = RunOf({Timed("serial", {}, 11), Timed("torch", {}, 10)});
    run.cases[apart].labels = {{"interleaved", "no"},
                               {"timed_apart", "no room"}};
    const Analysed data({run});
    EXPECT_EQ(Judge(*data.study().rows[1].speedup), Verdict::kInconclusive);
    EXPECT_THAT(
        ResultTable(data.study()).notes.at(0),
        testing::HasSubstr("not interleaved with its baseline (no room): "));
  }
}

}  // namespace
}  // namespace streamlab::analysis
