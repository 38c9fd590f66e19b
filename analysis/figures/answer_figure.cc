#include "analysis/figures/answer_figure.h"

#include <algorithm>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "analysis/figures/curves.h"
#include "analysis/figures/study_figure.h"
#include "analysis/formats/escape.h"
#include "analysis/text/words.h"

namespace streamlab::analysis {
namespace {

// Returns the answer's study with only one run, and only the question's panels.
StudyResults StudyBeside(const std::string& question, const Answer& answer) {
  const StudyResults& study = *answer.study;
  const Source* source =
      answer.is_recorded ? study.runs[0].source : answer.source;
  Rows rows;
  for (const Row& row : study.rows) {
    if (row.source == source) rows.push_back(&row);
  }
  StudyResults part = study.With(rows);
  std::erase_if(part.runs, [&](const StudyResults::InRun& in_run) {
    return in_run.source != source;
  });
  Presentation& shown = part.info.presentation;
  for (auto* panels : {&shown.panels, &shown.curves}) {
    std::erase_if(*panels, [&](const Presentation::Panel& panel) {
      return panel.beside != question;
    });
  }
  // Studies in different languages may meet here, so each name includes its
  // own.
  for (const std::string& variant : study.variants) {
    shown.variant_words[variant] = VariantWithLanguage(study, variant);
  }
  part.languages.clear();
  return part;
}

}  // namespace

std::optional<Figure> AnswerFigure(const std::string& question,
                                   absl::Span<const Answer> answers,
                                   absl::Span<const StudyResults> drawn,
                                   const Palette& palette) {
  Figure figure = {FileStem("answers", question)};
  std::set<std::string> seen;
  std::vector<std::string> origins;
  for (const Answer& answer : answers) {
    const std::string title = answer.study->Title();
    if (std::ranges::count(drawn, title, &StudyResults::Title) == 0 ||
        !seen.insert(title).second) {
      continue;
    }
    const StudyResults part = StudyBeside(question, answer);
    std::vector<std::string> warnings;  // The study's own figures give them.
    Figure own = CurveFigure(part, palette, warnings).value_or(Figure());
    for (const Panel& panel : DeclaredPanels(part, palette)) {
      own.panels.push_back(panel);
    }
    if (own.panels.empty()) continue;
    for (Panel& panel : own.panels) {
      // The panels' baselines may differ, so each title names its own.
      const std::string heading = HeadingOf(part, {.panels = {panel}});
      if (!heading.empty()) {
        absl::StrAppend(&panel.title, panel.title.empty() ? "" : ". ", heading);
      }
      figure.panels.push_back(std::move(panel));
    }
    origins.push_back(absl::StrCat(title, " on ", part.runs[0].source->device));
  }
  if (figure.panels.empty()) return std::nullopt;
  const bool are_lines = std::ranges::all_of(
      figure.panels,
      [](const Panel& panel) { return panel.kind == Panel::Kind::kLines; });
  figure.columns = are_lines && figure.panels.size() > 1 ? 2 : 1;
  figure.caption = absl::StrCat("From ", absl::StrJoin(origins, ", and "), ".",
                                OverloadCaption(figure));
  return figure;
}

}  // namespace streamlab::analysis
