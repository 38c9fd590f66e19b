#include "analysis/text/answers.h"

#include <algorithm>
#include <functional>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "analysis/text/caveats.h"
#include "analysis/text/conditions.h"
#include "analysis/text/placeholders.h"
#include "analysis/text/sentences.h"

namespace streamlab::analysis {
namespace {

// The place in a study's file of one answer to one question.
struct AnswerKey {
  const Presentation::Answers& TableIn(const StudyInfo& info) const {
    return is_of_pytorch ? info.presentation.pytorch_answers
                         : info.presentation.answers;
  }

  std::string question;
  bool is_of_pytorch = false;
};

std::vector<std::string> TemplatesOf(const StudyInfo& info,
                                     const AnswerKey& key) {
  const Presentation::Answers& table = key.TableIn(info);
  return table.contains(key.question) ? table.at(key.question)
                                      : std::vector<std::string>();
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
  bool has_few_samples = false;
};

// Adds the runs that can fill the first sentence, which is the verdict.
void AddCandidates(const StudyResults& study, const AnswerKey& key,
                   std::vector<Candidate>& candidates) {
  for (const StudyResults::InRun& in_run : study.runs) {
    const std::vector<std::string> templates = TemplatesOf(in_run.info, key);
    if (templates.empty() || !Fill(study, *in_run.source, templates[0]).ok()) {
      continue;
    }
    Candidate& candidate = candidates.emplace_back(Candidate{&study, &in_run});
    candidate.has_few_samples =
        RestsOnFewSamples(study, *in_run.source, templates);
    for (const std::string& text : templates) {
      candidate.doubt = DoubtAbout(study, *in_run.source, text);
      if (!candidate.doubt.empty()) break;
      ++candidate.settled;
    }
  }
}

// Returns the first of the best, so a user's own run comes before a recorded
// one. Among runs of one preset, having enough samples counts too.
const Candidate& Choose(const std::vector<Candidate>& candidates) {
  const Candidate& first =
      *std::ranges::max_element(candidates, {}, [](const Candidate& one) {
        return one.doubt.empty() ? std::pair(true, size_t{0})
                                 : std::pair(false, one.settled);
      });
  const auto fuller =
      std::ranges::find_if(candidates, [&](const Candidate& one) {
        return one.doubt.empty() && !one.has_few_samples &&
               one.study == first.study &&
               one.in_run->source->run.Fact("preset") ==
                   first.in_run->source->run.Fact("preset");
      });
  return fuller == candidates.end() ? first : *fuller;
}

// For a study in which no run has the verdict.
const StudyResults::InRun& RunWithMostToSay(const StudyResults& study,
                                            const AnswerKey& key) {
  return *std::ranges::max_element(
      study.runs, {}, [&](const StudyResults::InRun& in_run) {
        return std::pair(FilledSentences(study, *in_run.source,
                                         TemplatesOf(in_run.info, key))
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

// Removes each sentence after the verdict that would quote a number from too
// few samples.
void DropWeakNumbers(const StudyResults& study, const Source& source,
                     std::vector<std::string>& templates) {
  const auto weak = std::ranges::remove_if(
      templates.begin() + 1, templates.end(), [&](const std::string& text) {
        const absl::StatusOr<Sentence> sentence = ParseSentence(text);
        return sentence.ok() && QuotesFewSamples(study, source, *sentence);
      });
  templates.erase(weak.begin(), weak.end());
}

std::optional<Answer> AnswerOf(const StudyResults& study, const AnswerKey& key,
                               absl::Span<const StudyResults> recorded,
                               std::vector<std::string>& warnings) {
  std::vector<Candidate> candidates;
  AddCandidates(study, key, candidates);
  const bool is_measured = !candidates.empty();
  const auto same =
      std::ranges::find(recorded, study.Title(), &StudyResults::Title);
  // Most runs leave PyTorch out, and its answer must lead all the same.
  if (same != recorded.end() && (is_measured || key.is_of_pytorch)) {
    AddCandidates(*same, key, candidates);
  }
  if (candidates.empty()) {
    if (key.is_of_pytorch) return std::nullopt;
    candidates.push_back({&study, &RunWithMostToSay(study, key)});
  }
  const Candidate& chosen = Choose(candidates);
  if (!key.TableIn(chosen.in_run->info).contains(key.question)) {
    return std::nullopt;
  }
  const Source& source = *chosen.in_run->source;
  std::vector<std::string> templates = TemplatesOf(chosen.in_run->info, key);
  if (key.is_of_pytorch) DropWeakNumbers(*chosen.study, source, templates);
  Answer answer = {.study = &study,
                   .source = &source,
                   .text = FillAll(*chosen.study, source, templates, warnings),
                   .is_recorded = chosen.study != &study,
                   .is_of_pytorch = key.is_of_pytorch};
  if (answer.text.empty() && !templates.empty()) return std::nullopt;
  absl::StrAppend(
      &answer.text, CaveatAfter(*chosen.study, source, templates),
      Differences(study, source,
                  FilledSentences(*chosen.study, source, templates)));
  if (is_measured && &chosen != candidates.data() &&
      !candidates[0].doubt.empty()) {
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
    for (const bool is_of_pytorch : {true, false}) {
      if (auto answer =
              AnswerOf(study, {question, is_of_pytorch}, recorded, warnings)) {
        answers.push_back(*std::move(answer));
      }
    }
  }
  std::ranges::stable_sort(answers, std::greater(), [&](const Answer& answer) {
    return std::tuple(
        !answer.text.empty(), answer.is_of_pytorch,
        TemplatesOf(answer.study->info, {question, answer.is_of_pytorch})
            .size());
  });
  if (!answers.empty() && answers[0].text.empty()) answers.clear();
  return answers;
}

}  // namespace streamlab::analysis
