#include "analysis/commands/report/answer_section.h"

#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "analysis/commands/report/folding.h"

namespace streamlab::analysis {
namespace {

void AddAnswerText(const Answer& answer, const Source& first_source,
                   Document& page) {
  if (answer.passed_over != nullptr) {
    page.Paragraph("", absl::StrCat("The run on ", answer.passed_over->device,
                                    " can't settle this: ", answer.doubt, "."));
  }
  if (answer.text.empty()) return;
  page.Paragraph(answer.source == &first_source
                     ? ""
                     : absl::StrCat(answer.is_recorded ? "Recorded on " : "",
                                    answer.source->device, ":"),
                 answer.text);
}

void AddExample(const Question& question, Document& page, Report& report) {
  if (question.example.empty()) return;
  const auto lines = ReadKeyLines(question);
  if (!lines.ok()) {
    report.warnings.push_back(absl::StrCat(
        question.id, ": the example is left out: ", lines.status().message()));
    return;
  }
  page.Paragraph("The code.", absl::StrCat("These are the key lines of ",
                                           question.example, "."));
  page.Code(*lines);
}

void AddEvidence(const AnsweredQuestion& answered, Document& page) {
  const auto& words = answered.question->evidence;
  std::set<std::string> listed;
  std::vector<std::pair<Document::Hyperlink, std::string>> items;
  for (const Answer& answer : answered.answers) {
    const std::string title = answer.study->Title();
    if (!listed.insert(title).second) continue;
    items.emplace_back(Document::Hyperlink{title, "#" + answer.study->Stem()},
                       words.contains(title) ? words.at(title) : "");
  }
  page.Paragraph("Evidence.", "These studies have the rest.");
  page.LinkList(items);
}

}  // namespace

void AddAnswers(absl::Span<const AnsweredQuestion> answered,
                absl::Span<const Source> sources, Document& page,
                Report& report) {
  if (answered.empty()) return;
  page.Heading(2, "The questions");
  if (sources.size() > 1) {
    page.Paragraph(
        "", absl::StrCat("These numbers are from ", sources[0].device,
                         ", unless another card is named. Each study below "
                         "has the findings of every run."));
  }
  for (const AnsweredQuestion& one : answered) {
    const Question& question = *one.question;
    page.Heading(3, absl::StrCat(question.id, ". ", question.text),
                 absl::AsciiStrToLower(question.id));
    for (const Answer& answer : one.answers) {
      AddAnswerText(answer, sources[0], page);
    }
    if (one.figure) AddFigure(*one.figure, report.files, page);
    AddExample(question, page, report);
    if (!question.workload.empty()) {
      page.Paragraph("The workload.", question.workload);
    }
    AddEvidence(one, page);
  }
}

}  // namespace streamlab::analysis
