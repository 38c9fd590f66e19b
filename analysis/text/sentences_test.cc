#include "analysis/text/sentences.h"

#include <string>
#include <vector>

#include "analysis/judge/test_runs.h"
#include "common/testing/support.h"

namespace streamlab::analysis {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

class Sentences : public testing::Test {
 protected:
  static Params Point(int64_t n) { return {{"n", n}, {"mode", "only"}}; }

  absl::StatusOr<std::string> Filled(const std::string& text) const {
    return Fill(data_.study(), data_.sources()[0], text);
  }

  const Analysed data_{
      {RunOf({Timed("serial", Point(1), 2), Timed("fast", Point(1), 2),
              Timed("serial", Point(1000), 6),
              Timed("fast", Point(1000), 2,
                    {{"floor_ms", 1.6},
                     {"issue_ms", 1.9},
                     {"peak_bytes", 96e7},
                     {"frames_per_s", 12345.6},
                     {"idle_fraction", 0.25}}),
              Stopped(Timed("broken", Point(1), 1, {{"issue_ms", 1}}),
                      CaseStatus::kFailed, "wrong")})}};
};

TEST(Least, IsTakenOnlyAmongCasesNearTheBestRate) {
  const Analysed data(
      {RunOf({Timed("serial", At(1), 106, {{"peak_bytes", 1e6}}),
              Timed("deep", At(1), 105, {{"peak_bytes", 2e6}}),
              Timed("deep", At(4), 100, {{"peak_bytes", 8e6}})})});
  EXPECT_THAT(
      Fill(data.study(), data.sources()[0], "{least peak_bytes serial,deep}"),
      Holds("2.00 MB (deep, n: 1)"));
}

TEST_F(Sentences, FillsEveryFunction) {
  EXPECT_THAT(Filled("{time fast n=1000}, {speedup fast n=1e3}, {verdict fast "
                     "n=1000}, {verdict fast n=1}."),
              Holds("2.00 ms, 3.00x, faster, the same."));
  EXPECT_THAT(Filled("{floor fast n=1000 mode=only} {limit fast n=1000}"),
              Holds("1.25x launches"));
  EXPECT_THAT(Filled("{peak_bytes fast n=1000} {frames_per_s fast n=1000} "
                     "{idle_fraction fast n=1000}"),
              Holds("960 MB 12,346 frames/s 25%"));
  EXPECT_THAT(Filled("{best_speedup fast}; {best_speedup fast n=1}"),
              Holds("3.00x at n=1000; 1.00x"));
}

TEST(CentredSentences, LeaveOutWhatIsAtTheCentreAndSumUpAStudy) {
  std::vector<Case> cases;
  for (const int64_t n : {1, 2, 3}) {
    const auto ms = static_cast<double>(n);
    cases.push_back(Timed("serial", At(n), 6));
    cases.push_back(Timed("fast", At(n), ms, {{"error_fraction", ms / 80}}));
    cases.back().labels["waits"] = n == 2 ? "no" : "yes";
  }
  cases.push_back(Timed("other", {{"m", "a"}}, 7));
  const Analysed data({RunOf(cases, {.centre = At(2)})});
  const auto filled = [&](const char* text) {
    return Fill(data.study(), data.sources()[0], text);
  };
  EXPECT_THAT(filled("{time fast} {time fast n=3} {time other}"),
              Holds("2.00 ms 3.00 ms 7.00 ms"));
  EXPECT_THAT(filled("{time other n=2}"), FailsWith("not measured"));
  EXPECT_THAT(filled("{best_speedup fast}; {best_speedup fast n=*}"),
              Holds("3.00x; 6.00x at n=1"));
  EXPECT_THAT(filled("{median error_fraction} {p90 error_fraction}"),
              Holds("2.5% 3.8%"));
  EXPECT_THAT(filled("{which waits=yes fast n=*}; {which waits=yes fast}"),
              Holds("1, 3; none"));
  EXPECT_THAT(filled("{which waits=yes serial}"), FailsWith("not measured"));
}

TEST(ComparingSentences, FindTheBestRivalAndTheEndOfAGain) {
  std::vector<Case> cases;
  for (const int64_t n : {1, 2, 3}) {
    cases.push_back(Timed("serial", At(n), 3.2));
    cases.push_back(Timed("rival", At(n), 2.5));
    cases.push_back(Timed("once", At(n), n == 2 ? 1 : 3.2));
    cases.push_back(Timed("fast", At(n), static_cast<double>(n),
                          {{"floor_ms", 0.5}, {"own_gain", 2}}));
    cases.back().labels = {{"floor", "bus"}, {"output", "right"}};
  }
  const Analysed data({RunOf(cases)});
  const auto filled = [&](const char* text) {
    return Fill(data.study(), data.sources()[0], text);
  };
  EXPECT_THAT(filled("{floor fast n=1} {output fast n=1} {own_gain fast n=1} "
                     "{max floor_ratio}"),
              Holds("2.00x right 2.00x 6.00x"));
  EXPECT_THAT(
      filled("{lead fast serial n=1}; {lead fast serial,rival,absent n=1}"),
      Holds("3.20x; 2.50x (rival)"));
  EXPECT_THAT(filled("{pays_until fast}"),
              Holds("from n 1 to n 2, and no longer at n 3"));
  EXPECT_THAT(filled("{pays_until once}"),
              Holds("at n 2, and no longer at n 3"));
  EXPECT_THAT(filled("{pays_until rival}"),
              Holds("even at n 3, the largest measured"));
  EXPECT_THAT(filled("{pays_until serial}"),
              Holds("at none of the sizes measured"));
}

TEST_F(Sentences, DropsWhatIsMissingAndWarnsOfWhatIsMalformed) {
  std::vector<std::string> warnings;
  const auto fill = [&](const std::string& text) {
    return FillAll(data_.study(), data_.sources()[0], {"A.", text, "B."},
                   warnings);
  };
  for (const char* missing :
       {"{time fast n=7}", "{time other}", "{floor fast n=1}", "{time broken}",
        "{issue_ms broken}", "{best_speedup broken}"}) {
    EXPECT_EQ(fill(missing), "A. B.") << missing;
  }
  EXPECT_THAT(warnings, ElementsAre());
  for (const char* malformed :
       {"{time fast", "}", "{}", "{{time}}", "{time n=1}", "{time fast}",
        "{time fast n}", "{time fast m=1}"}) {
    warnings.clear();
    EXPECT_EQ(fill(malformed), "A. B.");
    EXPECT_THAT(warnings, ElementsAre(HasSubstr(malformed)));
  }
}

TEST_F(Sentences, SaysThatTheCardDiffersWhereAConditionFails) {
  EXPECT_THAT(Filled("{if speedup fast n=1000 >= 2.9} {if limit fast n=1000 == "
                     "launches} Yes."),
              Holds("Yes."));
  EXPECT_THAT(
      Filled("{if time serial n=1000 / time fast n=1 <= 1.1} No."),
      Holds("This card differs: time serial n=1000 over time fast n=1 is 3, "
            "and not at most 1.1, so this doesn't hold here: \"No.\""));
  EXPECT_THAT(Filled("{if verdict fast n=1 == faster} Yes."),
              Holds(HasSubstr("is the same, and not faster")));
  EXPECT_THAT(
      Filled("{if speedup fast n=1 >= 2} {error fast n=1}."),
      Holds("This card differs: speedup fast n=1 is 1, and not at least 2."));
  EXPECT_THAT(Filled("{if speedup fast n=7 >= 1} Yes."),
              FailsWith("not measured"));
}

TEST_F(Sentences, DrawsNoConclusionFromAnIntervalThatStraddlesTheBound) {
  EXPECT_THAT(
      Filled("{if speedup fast n=1000 >= 3} Yes."),
      Holds("This run can't tell whether speedup fast n=1000 is at "
            "least 3: the interval 2.99–3.01 lies on both sides of 3."));
  for (const char* text :
       {"{if time fast n=1 <= 2} Yes.", "{if floor fast n=1000 <= 1.25} Yes.",
        "{if time serial n=1 / time fast n=1 >= 1} Yes.",
        "{if frames_per_s fast n=1000 >= 12345} Yes.",
        "{if issue_ms fast n=1000 / time fast n=1000 >= 0.95} Yes."}) {
    EXPECT_THAT(Filled(text), Holds(HasSubstr("on both sides"))) << text;
  }
  EXPECT_THAT(Filled("{if peak_bytes fast n=1000 >= 96e7} Yes."),
              Holds("Yes."));
  EXPECT_THAT(Filled("{if time fast n=1 <= 2} {if time fast n=1 <= 1} Yes."),
              Holds(HasSubstr("This card differs")));
}

TEST(WeakSentences, DrawNoConclusionFromDisturbedCasesOrTooFewSamples) {
  Case throttled = Timed("fast", At(1), 2);
  throttled.labels = {{"disturbed", "it was hot"}, {"output", "right"}};
  Case brief = Timed("brief", At(1), 2);
  brief.samples_ms.resize(3);
  const Analysed data({RunOf({Timed("serial", At(1), 4), throttled, brief})});
  const auto filled = [&](const char* text) {
    return Fill(data.study(), data.sources()[0], text).value();
  };
  for (const char* text :
       {"{if speedup fast >= 1} Yes.", "{if speedup fast <= 1} No.",
        "{if time serial / time fast >= 1} Yes.",
        "{if verdict fast == faster} Yes."}) {
    EXPECT_THAT(filled(text), testing::EndsWith(": it was hot.")) << text;
  }
  EXPECT_EQ(filled("{if output fast == right} {speedup fast}"),
            "2.00x (disturbed)");
  EXPECT_THAT(filled("{pays_until serial,fast}"),
              testing::EndsWith("(some cases disturbed)"));
  EXPECT_THAT(filled("{if speedup brief >= 1} Yes."),
              HasSubstr("fewer than 5 samples"));
  EXPECT_THAT(filled("{if verdict brief == faster} Yes."),
              HasSubstr("can't tell"));
}

TEST(OverloadedSentences, QuoteNoNumberThatRestsOnTheCase) {
  const Analysed data({RunOf(
      {Timed("serial", At(1), 4, {{"p99_ms", 5}}),
       Starved(Timed("slow", At(1), 50, {{"p99_ms", 56}, {"p99_ratio", 11}})),
       Starved(Timed("serial", At(2), 50)),
       Timed("fast", At(2), 1, {{"p99_ratio", 0.02}})})});
  const auto filled = [&](const std::string& text) {
    return Fill(data.study(), data.sources()[0], text).value();
  };
  for (const char* text :
       {"{time slow}", "{speedup slow}", "{p99_ms slow}", "{p99_ratio slow}",
        "{speedup fast}", "{p99_ratio fast}", "{best_speedup slow}",
        "{lead fast serial n=2}", "{lead slow serial n=1}"}) {
    EXPECT_EQ(filled(text), "(overloaded)") << text;
  }
  EXPECT_EQ(filled("{max p99_ms}"), "5.00 ms (overloaded cases aside)");
  EXPECT_EQ(filled("{if verdict slow == overloaded} {late_fraction slow}"),
            "100%");
  EXPECT_THAT(filled("{if p99_ms slow >= 1} Yes."),
              testing::EndsWith("a case is overloaded."));
}

TEST(DeclaredUnit, ReplacesTheSuffix) {
  const Analysed data(
      {RunOf({Timed("serial", {}, 1, {{"wait", 2}, {"rate_ms", 3}})},
             {.metric_info = {{"wait", {"wait", "ms"}},
                              {"rate_ms", {"rate", "rows/s"}}}})});
  EXPECT_THAT(
      Fill(data.study(), data.sources()[0], "{wait serial} {rate_ms serial}"),
      Holds("2.00 ms 3 rows/s"));
}

TEST_F(Sentences, HasADefaultFinding) {
  std::vector<std::string> warnings;
  EXPECT_EQ(Finding(data_.study(), data_.study().runs[0], warnings),
            "Against the baseline: 1 faster, 1 same. The highest speed-up is "
            "3.00x (faster), for fast at n=1000, limited by launches.");
}

TEST(Finding, WarnsOfAnAmbiguousValueUnlessTheUserTypedTheAxis) {
  auto run = RunOf({Timed("serial", At(1), 1), Timed("serial", At(2), 1)},
                   {.finding = {"{time serial}."}});
  for (const char* axes : {"", "n=1,2"}) {
    run.provenance["flags.axes"] = axes;
    const Analysed data({run});
    std::vector<std::string> warnings;
    Finding(data.study(), data.study().runs[0], warnings);
    EXPECT_EQ(warnings.empty(), *axes != 0);
  }
}

TEST(Finding, ClaimsNothingOfASkippedStudy) {
  const Analysed data(
      {RunOf({Stopped(Timed("serial", {}, 1), CaseStatus::kSkipped, "no GPU")},
             {.finding = {"Streams help."}})});
  std::vector<std::string> warnings;
  EXPECT_EQ(Finding(data.study(), data.study().runs[0], warnings),
            "No case was timed.");
}

}  // namespace
}  // namespace streamlab::analysis
