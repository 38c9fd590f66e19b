#include "analysis/text/sentences.h"

#include <algorithm>
#include <map>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "analysis/text/conditions.h"
#include "analysis/text/placeholders.h"
#include "analysis/text/units.h"
#include "common/base/format.h"
#include "common/base/status_macros.h"
#include "common/results/statistics.h"

namespace streamlab::analysis {
namespace {

absl::StatusOr<std::string> FillPieces(const StudyResults& study,
                                       const Source& source,
                                       const Sentence& sentence) {
  std::string filled;
  for (const auto& piece : sentence.pieces) {
    const auto* placeholder = std::get_if<Placeholder>(&piece);
    ASSIGN_OR_RETURN(const std::string words,
                     placeholder == nullptr
                         ? std::get<std::string>(piece)
                         : TextOf(study, source, *placeholder));
    filled += words;
  }
  absl::StripAsciiWhitespace(&filled);
  return filled;
}

std::string DefaultFinding(const StudyResults& study, const Source& source) {
  Rows timed;
  Rows compared;
  std::map<Verdict, int> verdicts;
  for (const Row& row : study.rows) {
    if (row.source != &source || !row.median) continue;
    timed.push_back(&row);
    if (!row.speedup || row.IsBaseline()) continue;
    compared.push_back(&row);
    ++verdicts[Judge(*row.speedup)];
  }
  const auto name = [&](const Row* row) {
    return row->id().variant + study.AtPoint(row->id().params);
  };
  if (timed.empty()) return "No case was timed.";
  if (compared.empty()) {
    const auto [least, most] = std::ranges::minmax(
        timed, {}, [](const Row* row) { return row->median->value; });
    const std::string first =
        absl::StrCat(FormatMs(least->median->value), " (", name(least), ")");
    if (timed.size() == 1) return absl::StrCat("The median is ", first, ".");
    return absl::StrCat("Medians range from ", first, " to ",
                        FormatMs(most->median->value), " (", name(most), ").");
  }
  const Row* best = std::ranges::max(
      compared, {}, [](const Row* row) { return row->speedup->value; });
  const std::string counts =
      absl::StrJoin(verdicts, ", ", [](std::string* out, const auto& count) {
        absl::StrAppend(out, count.second, " ", ToString(count.first));
      });
  return absl::StrCat(
      "Against the baseline: ", counts, ". The highest speed-up is ",
      FormatRatio(best->speedup->value), " (", ToString(Judge(*best->speedup)),
      "), for ", name(best), ", limited by ", ToPhrase(best->limit), ".");
}

}  // namespace

absl::StatusOr<std::string> Fill(const StudyResults& study,
                                 const Source& source, std::string_view text) {
  ASSIGN_OR_RETURN(const Sentence sentence, ParseSentence(text));
  absl::StatusOr<std::string> filled = FillPieces(study, source, sentence);
  ASSIGN_OR_RETURN(const Support support, SupportFor(study, source, sentence));
  if (support.kind == Support::Kind::kFails) {
    // What the sentence would quote may be missing for that very reason.
    return absl::StrCat(
        "This card differs: ", support.reason,
        filled.ok() ? ", so this doesn't hold here: \"" + *filled + "\"" : ".");
  }
  if (support.kind == Support::Kind::kUnsettled && filled.ok()) {
    return absl::StrCat("This run can't tell whether ", support.condition, ": ",
                        support.reason, ".");
  }
  return filled;
}

std::vector<Sentence> FilledSentences(const StudyResults& study,
                                      const Source& source,
                                      absl::Span<const std::string> templates) {
  std::vector<Sentence> sentences;
  for (const std::string& text : templates) {
    if (Fill(study, source, text).ok()) {
      sentences.push_back(ParseSentence(text).value());
    }
  }
  return sentences;
}

std::string FillAll(const StudyResults& study, const Source& source,
                    absl::Span<const std::string> templates,
                    std::vector<std::string>& warnings) {
  // Even a sentence without numbers has no support in a run that skipped or
  // failed the whole study.
  const bool measured = std::ranges::any_of(study.rows, [&](const Row& row) {
    return row.source == &source &&
           (row.median || row.overloaded ||
            row.result->status == CaseStatus::kObserved);
  });
  std::vector<std::string> sentences;
  for (const std::string& text : templates) {
    const absl::StatusOr<std::string> sentence = Fill(study, source, text);
    if (sentence.ok() && measured) sentences.push_back(*sentence);
    // Axes that the user typed may give a sound sentence several cases.
    const bool excused =
        !source.run.Fact("flags.axes").empty() && ParseSentence(text).ok();
    if (absl::IsInvalidArgument(sentence.status()) && !excused) {
      warnings.push_back(
          absl::StrCat(study.Title(), ": the sentence \"", text,
                       "\" is left out: ", sentence.status().message()));
    }
  }
  return absl::StrJoin(sentences, " ");
}

std::string Finding(const StudyResults& study,
                    const StudyResults::InRun& in_run,
                    std::vector<std::string>& warnings) {
  std::string finding = FillAll(study, *in_run.source,
                                in_run.info.presentation.finding, warnings);
  if (!finding.empty()) return finding;
  const auto overloaded =
      std::ranges::count_if(study.rows, [&](const Row& row) {
        return row.source == in_run.source && row.overloaded;
      });
  return DefaultFinding(study, *in_run.source) +
         (overloaded > 0
              ? absl::StrCat(" That leaves out ",
                             Count(overloaded, "overloaded case"), ".")
              : "");
}

}  // namespace streamlab::analysis
