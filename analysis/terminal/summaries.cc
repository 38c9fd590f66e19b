#include "analysis/terminal/summaries.h"

#include <algorithm>
#include <filesystem>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "analysis/formats/wrap.h"
#include "analysis/input/inputs.h"
#include "analysis/judge/mistyped_names.h"
#include "analysis/text/answers.h"
#include "analysis/text/claim_result.h"
#include "analysis/text/placeholders.h"
#include "common/base/format.h"
#include "common/base/status_macros.h"
#include "common/presentation/overload.h"
#include "common/presentation/questions.h"

namespace streamlab::analysis {
namespace {

std::string Lines(std::string_view lead, std::string_view text) {
  return Wrapped(lead, OneLine(text));
}

std::string Origin(const Source& source, const std::vector<Source>& sources) {
  return &source == sources.data() ? "measured here"
                                   : "recorded on " + source.run.Fact("card");
}

std::string AnswerLines(const Answer& answer,
                        const std::vector<Source>& sources) {
  return absl::StrCat(
      answer.passed_over == sources.data()
          ? Lines("  ",
                  absl::StrCat("This run can't settle it: ", answer.doubt, "."))
          : "",
      Lines("  ", absl::StrCat(answer.text, " (",
                               Origin(*answer.source, sources), ")")));
}

}  // namespace

absl::StatusOr<std::string> DescribeAnswers(
    absl::Span<const std::filesystem::path> runs) {
  ASSIGN_OR_RETURN(std::vector<Source> sources, ReadSources(runs));
  std::vector<std::string> warnings;  // The report shows them.
  const absl::Span<const Source> all = sources;
  RETURN_IF_ERROR(CheckNames(all.subspan(0, 1), all.subspan(1), {}, warnings));
  ASSIGN_OR_RETURN(const std::vector<StudyResults> studies,
                   AnalyseInCurrentWords(sources));
  ASSIGN_OR_RETURN(const std::vector<Question> questions, ReadQuestions());
  std::string text;
  for (const Question& question : questions) {
    const std::vector<Answer> answers =
        AnswersTo(question.id, studies, warnings);
    if (answers.empty()) continue;
    absl::StrAppend(&text, "\n", Lines("", question.text));
    text += AnswerLines(answers[0], sources);
    // A run without peers has only C++ numbers of its own, so those follow.
    const auto other =
        std::ranges::find(answers, false, &Answer::is_of_pytorch);
    if (other != answers.begin() && other != answers.end() &&
        !other->text.empty() &&
        (other->source == sources.data() ||
         other->passed_over == sources.data())) {
      text += AnswerLines(*other, sources);
    }
  }
  return text;
}

absl::StatusOr<std::string> DescribeClaims(
    absl::Span<const std::filesystem::path> runs, const std::string& name) {
  ASSIGN_OR_RETURN(const Paper paper, FindPaper(name));
  ASSIGN_OR_RETURN(std::vector<Source> sources, ReadSources(runs));
  ASSIGN_OR_RETURN(const std::vector<StudyResults> studies,
                   AnalyseInCurrentWords(sources));
  std::string text =
      "\n" + Lines("", absl::StrCat(paper.source, ". Measured on: ", paper.card,
                                    ". ", paper.note));
  absl::StrAppend(&text, "\n", Lines("", kVerdictMeanings));
  for (const Claim& claim : paper.claims) {
    const std::string unread = UnreadValueNote(claim);
    absl::StrAppend(
        &text, "\n", Lines("", absl::StrCat(claim.figure, ": ", claim.text)),
        Lines("  Theirs: ", claim.theirs),
        unread.empty() ? "" : Lines("          ", unread),
        Lines("  Rule:   ", absl::StrCat(RuleOf(claim), ". ", claim.changed)));
    std::string ours;
    for (const Source& source : sources) {
      const absl::StatusOr<OurValue> value = Ours(studies, source, claim);
      if (!value.ok() && !RestsOnOverload(value.status())) continue;
      ours +=
          Lines("  Ours:   ",
                absl::StrCat(value.ok() ? Judgement(claim, value->estimate)
                                        : kOverloaded,
                             ", ", Origin(source, sources), ". ",
                             value.ok() ? value->caveat : kOverloadedClaim));
      if (&source == sources.data()) break;
    }
    text += ours.empty() ? "  Ours:   not run\n" : ours;
  }
  return text;
}

}  // namespace streamlab::analysis
