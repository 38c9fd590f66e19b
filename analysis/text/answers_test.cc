#include "analysis/text/answers.h"

#include <string>
#include <utility>
#include <vector>

#include "analysis/judge/test_runs.h"
#include "common/testing/support.h"

namespace streamlab::analysis {
namespace {

streamlab::Run AnsweringRun(double fast_ms, const std::string& card) {
  return RunOf(
      {Timed("serial", At(1), 4), Timed("fast", At(1), fast_ms)},
      {.answers = {{"Q", {"{if speedup fast >= 1.5} Yes: {speedup fast}."}},
                   {"R", {}}}},
      card);
}

std::vector<std::string> AnswerTexts(const std::string& question,
                                     std::vector<streamlab::Run> runs) {
  const Analysed data(std::move(runs));
  std::vector<std::string> warnings;
  std::vector<std::string> texts;
  for (const Answer& answer : AnswersTo(question, data.studies(), warnings)) {
    texts.push_back(answer.source->device + ": " + answer.text);
  }
  return texts;
}

TEST(Answers, NameFewSamplesAndACardThatDiffers) {
  EXPECT_THAT(
      AnswerTexts("Q", {AnsweringRun(2, "X1"), AnsweringRun(4, "X2")}),
      testing::ElementsAre(
          "X1: Yes: 2.00x. This rests on as few as 9 samples. It doesn't all "
          "hold on X2, where speedup fast is 1, and not at least 1.5."));
}

TEST(Answers, ComeFromARunOfTheSamePresetThatHasEnoughSamples) {
  auto fuller = AnsweringRun(2, "X2");
  for (Case& result : fuller.cases) {
    result.samples_ms.push_back(result.samples_ms[4]);
  }
  EXPECT_THAT(AnswerTexts("Q", {AnsweringRun(2, "X1"), fuller}),
              testing::ElementsAre("X2: Yes: 2.00x."));
  fuller.provenance["preset"] = "paper";
  EXPECT_THAT(AnswerTexts("Q", {AnsweringRun(2, "X1"), fuller}),
              testing::ElementsAre(testing::StartsWith("X1: Yes")));
}

TEST(Answers, ComeFromARunThatHasTheData) {
  auto skipped = AnsweringRun(1, "X1");
  for (Case& result : skipped.cases) result.status = CaseStatus::kSkipped;
  EXPECT_THAT(AnswerTexts("Q", {skipped, AnsweringRun(2, "X2")}),
              testing::ElementsAre(testing::StartsWith("X2: Yes")));
  EXPECT_THAT(AnswerTexts("Q", {skipped}), testing::IsEmpty());
}

TEST(Answers, ComeFromTheFirstRunThatHasTheVerdict) {
  const Presentation words = {
      .answers = {{"Q", {"Yes: {speedup fast}.", "MPS: {speedup mps}."}}}};
  std::vector<Case> cases = {Timed("serial", At(1), 4),
                             Timed("fast", At(1), 2)};
  const auto own = RunOf(cases, words, "X1");
  cases.push_back(Timed("mps", At(1), 1));
  EXPECT_THAT(AnswerTexts("Q", {own, RunOf(cases, words, "X2")}),
              testing::ElementsAre(testing::StartsWith("X1: Yes")));
}

TEST(Answers, ComeFromALaterOrARecordedRunWhereTheFirstCannotSettleThem) {
  auto throttled = AnsweringRun(1, "X1");
  throttled.cases[1].labels["disturbed"] = "it was hot";
  const auto straddling = AnsweringRun(4 / 1.5, "X1");
  const Analysed recorded({AnsweringRun(2, "X2")});
  for (const auto& [run, doubt] : {std::pair(throttled, "it was hot"),
                                   {straddling, "on both sides of 1.5"}}) {
    EXPECT_THAT(AnswerTexts("Q", {run, AnsweringRun(2, "X2")}),
                testing::ElementsAre(testing::StartsWith("X2: Yes: 2.00x.")));
    EXPECT_THAT(
        AnswerTexts("Q", {run}),
        testing::ElementsAre(testing::StartsWith("X1: This run can't")));
    const Analysed own({run});
    std::vector<std::string> warnings;
    const Answer answer =
        AnswersTo("Q", own.studies(), warnings, recorded.studies()).at(0);
    EXPECT_TRUE(answer.is_recorded);
    EXPECT_EQ(answer.text, "Yes: 2.00x. This rests on as few as 9 samples.");
    EXPECT_EQ(answer.passed_over, own.sources().data());
    EXPECT_THAT(answer.doubt, testing::EndsWith(doubt));
  }
}

TEST(Answers, KeepARunThatClearlyDiffers) {
  EXPECT_THAT(
      AnswerTexts("Q", {AnsweringRun(4, "X1"), AnsweringRun(2, "X2")}),
      testing::ElementsAre(testing::StartsWith("X1: This card differs")));
}

Presentation InBothLanguages() {
  return {
      .answers = {{"Q", {"C++: {time serial}.", "So.", "And so."}}},
      .pytorch_answers = {
          {"Q", {"{if time eager >= 1} PyTorch.", "It takes {time eager}."}}}};
}

TEST(Answers, LeadWithPyTorchEvenIfOnlyARecordedRunHasIt) {
  const Case serial = WellSampled(Timed("serial", {}, 4));
  const auto without = RunOf({serial}, InBothLanguages());
  const auto with =
      RunOf({serial, WellSampled(InPyTorch(Timed("eager", {}, 8)))},
            InBothLanguages(), "X2");
  EXPECT_THAT(AnswerTexts("Q", {without, with}),
              testing::ElementsAre("X2: PyTorch. It takes 8.00 ms.",
                                   "X1: C++: 4.00 ms. So. And so."));
  EXPECT_THAT(AnswerTexts("Q", {without}),
              testing::ElementsAre(testing::StartsWith("X1: C++")));

  const Analysed own({without});
  const Analysed recorded({with});
  std::vector<std::string> warnings;
  const Answer first =
      AnswersTo("Q", own.studies(), warnings, recorded.studies()).at(0);
  EXPECT_TRUE(first.is_of_pytorch && first.is_recorded);
  EXPECT_EQ(first.passed_over, nullptr);
}

TEST(Answers, QuoteNoNumberOfPyTorchsFromFewSamples) {
  EXPECT_THAT(AnswerTexts("Q", {RunOf({InPyTorch(Timed("eager", {}, 8))},
                                      InBothLanguages())})
                  .at(0),
              testing::StartsWith("X1: PyTorch. This rests on"));
}

TEST(Answers, NeedMoreThanEvidence) {
  EXPECT_THAT(AnswerTexts("R", {AnsweringRun(2, "X1")}), testing::IsEmpty());
}

}  // namespace
}  // namespace streamlab::analysis
