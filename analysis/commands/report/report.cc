#include "analysis/commands/report/report.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "analysis/commands/report/answer_section.h"
#include "analysis/commands/report/folding.h"
#include "analysis/commands/report/paper_section.h"
#include "analysis/figures/answer_figure.h"
#include "analysis/figures/curves.h"
#include "analysis/figures/palette.h"
#include "analysis/figures/study_figure.h"
#include "analysis/figures/timelines.h"
#include "analysis/formats/document.h"
#include "analysis/formats/escape.h"
#include "analysis/judge/mistyped_names.h"
#include "analysis/judge/selection.h"
#include "analysis/tables/checks.h"
#include "analysis/tables/claims.h"
#include "analysis/tables/headline.h"
#include "analysis/tables/setup.h"
#include "analysis/tables/study_tables.h"
#include "analysis/text/answers.h"
#include "analysis/text/caveats.h"
#include "analysis/text/sentences.h"
#include "common/base/status_macros.h"
#include "common/presentation/questions.h"

namespace streamlab::analysis {
namespace {

// The figures of each study.
std::vector<std::vector<Figure>> FiguresByStudy(
    absl::Span<const StudyResults> drawn, const Palette& palette,
    std::vector<std::string>& warnings) {
  std::vector<std::vector<Figure>> by_study;
  for (const StudyResults& study : drawn) {
    std::vector<Figure>& figures = by_study.emplace_back();
    for (const std::optional<Figure>& figure :
         {CurveFigure(study, palette, warnings),
          StudyFigure(study, palette, warnings), TimelineFigure(study),
          BlockTimelineFigure(study)}) {
      if (figure) figures.push_back(*figure);
    }
  }
  return by_study;
}

// Leaves the recorded cases that may have to answer for one of `studies`.
void KeepAnsweringStudies(absl::Span<const StudyResults> studies,
                          std::vector<Source>& recorded) {
  std::set<std::pair<std::string, std::string>> answering;
  for (const StudyResults& study : studies) {
    const Presentation& shown = study.info.presentation;
    if (shown.answers.empty() && shown.pytorch_answers.empty()) continue;
    answering.emplace(study.info.experiment, study.info.name);
  }
  for (Source& source : recorded) {
    std::erase_if(source.run.cases, [&](const Case& result) {
      return !answering.contains({result.id.experiment, result.id.study});
    });
  }
}

void AddContents(absl::Span<const AnsweredQuestion> answered, bool has_claims,
                 absl::Span<const StudyResults> studies, Document& page) {
  std::vector<Document::Hyperlink> links;
  for (const AnsweredQuestion& one : answered) {
    const std::string& id = one.question->id;
    links.push_back({id, "#" + absl::AsciiStrToLower(id)});
  }
  if (has_claims) links.push_back({"published claims", "#claims"});
  links.push_back({"how to read the tables", "#how-to-read"});
  page.Links("Contents:", links);
  std::map<std::string, std::vector<Document::Hyperlink>> by_experiment;
  for (const StudyResults& study : studies) {
    by_experiment[study.info.experiment].push_back(
        {study.info.name, "#" + study.Stem()});
  }
  for (const auto& [experiment, own] : by_experiment) {
    page.Links(experiment + ":", own);
  }
}

void AddOverview(absl::Span<const Source> sources, Document& page) {
  for (const Source& source : sources) {
    std::map<CaseStatus, int> counts;
    std::set<std::string> experiments;
    for (const Case& result : source.run.cases) {
      ++counts[result.status];
      experiments.insert(result.id.experiment);
    }
    const std::string cases =
        absl::StrJoin(counts, ", ", [](std::string* out, const auto& count) {
          absl::StrAppend(out, count.second, " ", ToString(count.first));
        });
    page.Paragraph("", absl::StrCat("Measured on ", source.device, ": ",
                                    absl::StrJoin(experiments, ", "),
                                    ". Cases: ", cases, "."));
    if (const std::string gap = source.run.Fact("incomplete"); !gap.empty()) {
      page.Paragraph("Incomplete:", gap + ".");
    }
    const std::string reason = source.run.Fact("gpu_skipped");
    if (!reason.empty()) {
      page.Paragraph(absl::StrCat("No GPU was used on ", source.device, ":"),
                     reason);
    }
  }
}

// " batch=1,2" for each axis that the run's command line replaced.
std::string ReplacedAxes(const StudyResults& study, const Run& run) {
  std::string words;
  for (const std::string_view word : absl::StrSplit(run.Fact("command"), ' ')) {
    const std::vector<std::string_view> pieces =
        absl::StrSplit(word, absl::ByAnyChar("=,."));
    const bool names_axis =
        pieces.size() > 1 &&
        std::ranges::count(study.axes, pieces[0], &AxisValues::name) > 0;
    if (names_axis && std::ranges::all_of(pieces, IsPlainName)) {
      absl::StrAppend(&words, " ", word);
    }
  }
  return words;
}

// Empty for a study that no command of this project can have run.
std::string RerunCommand(const StudyResults& study) {
  const Run& run = study.runs[0].source->run;
  if (!run.Fact("imported_from").empty() ||
      !IsPlainName(study.info.experiment) || !IsPlainName(study.info.name)) {
    return "";
  }
  const auto flag_if = [&](const char* flag, bool (*needs_it)(const Row&)) {
    return std::ranges::any_of(study.rows, needs_it) ? flag : "";
  };
  return absl::StrCat(
      "tools/bazel run //experiments/", study.info.experiment,
      " -- --filter='^", study.Title(), "/.*'",
      IsPlainName(run.Fact("preset")) ? " --preset=" + run.Fact("preset") : "",
      flag_if(" --trace", [](const Row& row) { return row.trace != nullptr; }),
      flag_if(" --peers",
              [](const Row& row) {
                return !WasInterleaved(*row.result) ||
                       row.Label("language") == "python" ||
                       !row.Label("torch").empty();
              }),
      flag_if(" --mps",
              [](const Row& row) { return row.Label("workers") == "mps"; }),
      run.Fact("flags.workload", study.rows[0].id()).empty()
          ? ""
          : " --workload=FILE",
      run.Fact("flags.job", study.rows[0].id()).empty() ? ""
                                                        : " --job=FILE.py:NAME",
      ReplacedAxes(study, run));
}

void AddStudy(const StudyResults& study, absl::Span<const Figure> figures,
              Document& page, Report& report) {
  const std::string stem = study.Stem();
  page.Heading(2, study.Title(), stem);
  if (!study.info.question.empty()) {
    page.Paragraph("Question.", study.info.question);
  }
  for (const StudyResults::InRun& in_run : study.runs) {
    page.Paragraph(study.runs.size() > 1
                       ? absl::StrCat("Finding on ", in_run.source->device, ".")
                       : "Finding.",
                   Finding(study, in_run, report.warnings));
    if (const std::string caveat = CaveatAfter(
            study, *in_run.source, in_run.info.presentation.finding);
        !caveat.empty()) {
      page.Paragraph("Caveat.", absl::StripAsciiWhitespace(caveat));
    }
  }
  for (const Presentation::Headline& headline :
       study.info.presentation.headline) {
    if (const auto rows = Select(study, ParseSelector(headline.where));
        !rows.ok()) {
      report.warnings.push_back(
          absl::StrCat(study.Title(), ": the headline \"", headline.where,
                       "\" is left out: ", rows.status().message()));
    }
  }

  const Table table = ResultTable(study);
  const std::string path = "tables/" + stem;
  report.files[path + ".csv"] = ResultCsv(study, report.warnings);
  report.files[path + ".md"] = ToMarkdown(table);
  report.files[path + ".tex"] = ToLatex(table);
  for (const Figure& figure : figures) AddFigure(figure, report.files, page);
  AddFolded(table, page);
  if (const FloorReport floors = CheckFloors(study); !floors.summary.empty()) {
    page.Paragraph("Floors.", floors.summary);
    if (!floors.flagged.lines.empty()) AddFolded(floors.flagged, page);
  }
  page.Links("The table as", {{"CSV", path + ".csv"},
                              {"LaTeX", path + ".tex", /*html_only=*/true},
                              {"Markdown", path + ".md"}});
  std::vector<std::string> setups;
  setups.reserve(study.runs.size());
  for (const StudyResults::InRun& in_run : study.runs) {
    setups.push_back(SetupSentence(study, *in_run.source));
  }
  std::erase(setups, "");
  if (!setups.empty()) page.Paragraph("", absl::StrJoin(setups, " "));
  if (const std::string command = RerunCommand(study); !command.empty()) {
    page.Paragraph("", absl::StrCat("experiments/", study.info.experiment,
                                    "/README.md describes the variants and the "
                                    "columns. To measure it again:"));
    page.Command(command);
  }
}

void AddMethod(absl::Span<const Source> sources,
               absl::Span<const StudyResults> studies, Document& page) {
  if (const Table controls = ControlTable(studies); !controls.lines.empty()) {
    page.Heading(2, "Controls");
    page.Paragraph(
        "",
        "A control is a baseline timed against itself, as if it were a "
        "variant. Up to one in twenty comes out faster or slower by chance; "
        "more means that the machine was too unsteady for its verdicts.");
    page.Add(controls);
  }
  page.Heading(2, "How to read the tables", "how-to-read");
  page.Paragraph(
      "Speed-up.",
      absl::StrCat("The baseline's median over the variant's, at the same "
                   "point of the same run, with a 95% bootstrap interval. It "
                   "is \"same\" if the interval lies within ",
                   100 * kSameWithin,
                   "% of 1, otherwise \"faster\" or \"slower\" if the interval "
                   "leaves out 1, and \"inconclusive\" if it doesn't or either "
                   "side has fewer than ",
                   kMinSamples, " samples."));
  page.Paragraph("Not interleaved, or timed separately.",
                 "Such a case was timed apart from its baseline, and not in "
                 "turns with it. Its interval is widened by the machine's "
                 "drift, so it is faster or slower only beyond that.");
  page.Paragraph("x floor.",
                 "The median over the time of a bare kernel or bare copies "
                 "with the same traffic, in the same run.");
  page.Paragraph("Limited by.",
                 "What the floor, the time spent issuing work and the trace "
                 "point to, or \"unknown\" where they point to nothing. A "
                 "table leaves the column out if that is so throughout.");
  if (const Table provenance = ProvenanceTable(sources);
      !provenance.lines.empty()) {
    page.Heading(2, "Provenance");
    AddFolded(provenance, page);
  }
}

void AddWarnings(absl::Span<const Source> sources,
                 absl::Span<const std::string> own, Document& page) {
  std::vector<std::string> warnings;
  for (const Source& source : sources) {
    // These start with a path, and where the run lay is left out of the report.
    for (const std::string& warning : source.run.warnings) {
      warnings.push_back(absl::StrCat(source.device, ": ",
                                      warning.substr(warning.rfind('/') + 1)));
    }
  }
  warnings.insert(warnings.end(), own.begin(), own.end());
  if (!warnings.empty()) page.Heading(2, "Warnings");
  for (const std::string& warning : warnings) page.Paragraph("", warning);
}

}  // namespace

absl::StatusOr<Report> MakeReport(std::vector<Source> sources,
                                  std::vector<Source> recorded,
                                  Figures figures) {
  ASSIGN_OR_RETURN(const std::vector<Question> questions, ReadQuestions());
  ASSIGN_OR_RETURN(const std::vector<Paper> papers, ShippedPapers());
  return MakeReport(std::move(sources), figures, questions, papers,
                    std::move(recorded));
}

absl::StatusOr<Report> MakeReport(std::vector<Source> sources, Figures figures,
                                  const std::vector<Question>& questions,
                                  const std::vector<Paper>& papers,
                                  std::vector<Source> recorded) {
  ASSIGN_OR_RETURN(const std::vector<StudyResults> studies,
                   AnalyseInCurrentWords(sources));
  Report report;
  RETURN_IF_ERROR(CheckNames(sources, recorded, papers, report.warnings));
  KeepAnsweringStudies(studies, recorded);
  ASSIGN_OR_RETURN(const std::vector<StudyResults> recorded_studies,
                   AnalyseInCurrentWords(recorded));
  const absl::Span<const StudyResults> drawn =
      absl::MakeConstSpan(studies).subspan(
          0, figures == Figures::kOmit ? 0 : kMaxDrawnStudies);
  if (figures != Figures::kOmit && drawn.size() < studies.size()) {
    report.warnings.push_back(absl::StrCat("only the first ", drawn.size(),
                                           " of ", studies.size(),
                                           " studies have figures"));
  }
  const Palette palette = ChooseStyles(drawn);
  std::vector<std::vector<Figure>> by_study =
      FiguresByStudy(drawn, palette, report.warnings);
  by_study.resize(studies.size());
  const std::vector<Figure> of_papers = PaperFigures(papers, studies, figures);
  std::vector<Figure> all = of_papers;
  for (const std::vector<Figure>& own : by_study) {
    all.insert(all.end(), own.begin(), own.end());
  }
  std::vector<AnsweredQuestion> answered;
  for (const Question& question : questions) {
    std::vector<Answer> answers =
        AnswersTo(question.id, studies, report.warnings, recorded_studies);
    if (answers.empty()) continue;
    std::optional<Figure> figure =
        AnswerFigure(question.id, answers, drawn, palette);
    if (figure) all.push_back(*figure);
    answered.push_back({&question, std::move(answers), std::move(figure)});
  }
  ASSIGN_OR_RETURN(report.files, DrawPages(all, figures));
  const Table claims =
      ClaimTable(papers, studies, StemsOf(of_papers), report.warnings);

  Document page("Ways of sharing one GPU, measured");
  AddOverview(sources, page);
  AddContents(answered, !claims.lines.empty(), studies, page);
  AddAnswers(answered, sources, page, report);
  if (const Table headline = HeadlineTable(studies); !headline.lines.empty()) {
    page.Heading(2, "Headline numbers");
    page.Add(headline);
    report.files["HEADLINE.md"] = ToMarkdown(headline);
  }
  if (const Table setup = SetupTable(sources); !setup.lines.empty()) {
    page.Heading(2, "Buses and libraries", "setup");
    page.Paragraph(
        "",
        "A run may be joined from parts that were measured on different hosts. "
        "Each row is one part, so compare times only within a row.");
    page.Add(setup);
  }
  AddClaims(claims, of_papers, report.files, page);
  for (size_t i = 0; i < studies.size(); ++i) {
    AddStudy(studies[i], by_study[i], page, report);
  }
  AddMethod(sources, studies, page);
  AddUntestedPapers(papers, sources, studies, page);

  // Runs of one study repeat its templates, and so its warnings.
  std::set<std::string> seen;
  std::erase_if(report.warnings, [&](const std::string& warning) {
    return !seen.insert(warning).second;
  });
  AddWarnings(sources, report.warnings, page);
  report.files["REPORT.md"] = page.Markdown();
  report.files["index.html"] = page.Html();
  return report;
}

}  // namespace streamlab::analysis
