#include "analysis/text/answers.h"

#include <algorithm>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "analysis/text/caveats.h"
#include "analysis/text/conditions.h"
#include "analysis/text/placeholders.h"
#include "analysis/text/sentences.h"

namespace streamlab::analysis {
namespace {

std::vector<std::string> TemplatesOf(const StudyInfo& info,
                                     const std::string& question) {
  const auto found = info.presentation.answers.find(question);
  return found == info.presentation.answers.end() ? std::vector<std::string>()
                                                  : found->second;
}

// Why the run can't settle a sentence, or "" if it can. A sentence that it
// lacks the data for is left out, and so needs no settling.
std::string DoubtAbout(const StudyResults& study, const Source& source,
                       const std::string& text) {
  for (const Sentence& sentence : FilledSentences(study, source, {text})) {
    for (const Placeholder& placeholder : sentence.Placeholders()) {
      std::string disturbance = DisturbanceOf(study, source, placeholder);
      if (!disturbance.empty()) return disturbance;
    }
    const Support support =
        SupportFor(study, source, sentence).value_or(Support());
    if (support.kind == Support::Kind::kUnsettled) return support.reason;
  }
  return "";
}

// A run that could give the answer.
struct Candidate {
  const StudyResults* study;
  const StudyResults::InRun* in_run;
  size_t settled = 0;  // How many sentences come before the first doubt.
  std::string doubt;
};

// Adds the runs that can fill the first sentence, which is the verdict.
void AddCandidates(const StudyResults& study, const std::string& question,
                   std::vector<Candidate>& candidates) {
  for (const StudyResults::InRun& in_run : study.runs) {
    const std::vector<std::string> templates =
        TemplatesOf(in_run.info, question);
    if (templates.empty() || !Fill(study, *in_run.source, templates[0]).ok()) {
      continue;
    }
    Candidate& candidate = candidates.emplace_back(Candidate{&study, &in_run});
    for (const std::string& text : templates) {
      candidate.doubt = DoubtAbout(study, *in_run.source, text);
      if (!candidate.doubt.empty()) break;
      ++candidate.settled;
    }
  }
}

// For a study in which no run has the verdict.
const StudyResults::InRun& RunWithMostToSay(const StudyResults& study,
                                            const std::string& question) {
  return *std::ranges::max_element(
      study.runs, {}, [&](const StudyResults::InRun& in_run) {
        return std::pair(FilledSentences(study, *in_run.source,
                                         TemplatesOf(in_run.info, question))
                             .size(),
                         std::ranges::any_of(study.rows, [&](const Row& row) {
                           return row.source == in_run.source && row.median;
                         }));
      });
}

// Names each run of `study`, other than `source`, that fails one of
// `sentences`.
std::string Differences(const StudyResults& study, const Source& source,
                        const std::vector<Sentence>& sentences) {
  std::string text;
  for (const StudyResults::InRun& other : study.runs) {
    if (other.source == &source) continue;
    for (const Sentence& sentence : sentences) {
      const Support support =
          SupportFor(study, *other.source, sentence).value_or(Support());
      if (support.kind != Support::Kind::kFails) continue;
      absl::StrAppend(&text, " It doesn't all hold on ", other.source->device,
                      ", where ", support.reason, ".");
      break;
    }
  }
  return text;
}

std::optional<Answer> AnswerOf(const StudyResults& study,
                               const std::string& question,
                               absl::Span<const StudyResults> recorded,
                               std::vector<std::string>& warnings) {
  std::vector<Candidate> candidates;
  AddCandidates(study, question, candidates);
  if (candidates.empty()) {
    candidates.push_back({&study, &RunWithMostToSay(study, question)});
  } else if (const auto same = std::ranges::find(recorded, study.Title(),
                                                 &StudyResults::Title);
             same != recorded.end()) {
    AddCandidates(*same, question, candidates);
  }
  // The first of the best, so a user's own run comes before a recorded one.
  const Candidate& chosen =
      *std::ranges::max_element(candidates, {}, [](const Candidate& one) {
        return one.doubt.empty() ? std::pair(true, size_t{0})
                                 : std::pair(false, one.settled);
      });
  if (!chosen.in_run->info.presentation.answers.contains(question)) {
    return std::nullopt;
  }
  const Source& source = *chosen.in_run->source;
  const std::vector<std::string> templates =
      TemplatesOf(chosen.in_run->info, question);
  Answer answer = {.study = &study,
                   .source = &source,
                   .text = FillAll(*chosen.study, source, templates, warnings),
                   .is_recorded = chosen.study != &study};
  if (answer.text.empty() && !templates.empty()) return std::nullopt;
  absl::StrAppend(
      &answer.text, CaveatAfter(*chosen.study, source, templates),
      Differences(study, source,
                  FilledSentences(*chosen.study, source, templates)));
  if (&chosen != candidates.data()) {
    answer.passed_over = candidates[0].in_run->source;
    answer.doubt = candidates[0].doubt;
  }
  return answer;
}

}  // namespace

std::vector<Answer> AnswersTo(const std::string& question,
                              absl::Span<const StudyResults> studies,
                              std::vector<std::string>& warnings,
                              absl::Span<const StudyResults> recorded) {
  std::vector<Answer> answers;
  for (const StudyResults& study : studies) {
    if (auto answer = AnswerOf(study, question, recorded, warnings)) {
      answers.push_back(*std::move(answer));
    }
  }
  std::ranges::stable_sort(answers, std::greater(), [&](const Answer& answer) {
    return std::pair(!answer.text.empty(),
                     TemplatesOf(answer.study->info, question).size());
  });
  if (!answers.empty() && answers[0].text.empty()) answers.clear();
  return answers;
}

}  // namespace streamlab::analysis
