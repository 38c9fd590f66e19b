#include <algorithm>
#include <filesystem>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "analysis/commands/report/report.h"
#include "analysis/figures/palette.h"
#include "analysis/input/inputs.h"
#include "analysis/judge/mistyped_names.h"
#include "analysis/terminal/summaries.h"
#include "common/base/data_files.h"
#include "common/base/files.h"
#include "common/presentation/overload.h"
#include "common/presentation/sentence.h"
#include "common/presentation/study_files.h"
#include "common/results/run.h"
#include "common/results/serialize.h"
#include "common/testing/support.h"
#include "re2/re2.h"

namespace streamlab::analysis {
namespace {

// Tests start in the root of the workspace's runfiles.
constexpr char kFolder[] = "analysis/report/";
constexpr char kAdvice[] =
    "; refresh it with: tools/bazel run //analysis -- --out=analysis/report";

// Whether git keeps that file of the report. .gitignore names the other kinds.
bool IsCommitted(std::string_view name) {
  return name.ends_with(".md") || name.ends_with(".csv") ||
         name.ends_with(".svg");
}

TEST(RecordedReport, IsWhatTheRecordedRunsGive) {
  const auto sources = ReadSources(RecordedRuns());
  ASSERT_OK(sources);
  ASSERT_FALSE(sources->empty()) << "analysis/results holds no run";
  // A new question or paper enters the report when that is next refreshed.
  const std::string page = ReadText(std::string(kFolder) + "REPORT.md").value();
  std::vector<Question> questions = ReadQuestions().value();
  std::erase_if(questions, [&](const Question& question) {
    return !absl::StrContains(
        page, "<a id=\"" + absl::AsciiStrToLower(question.id) + "\">");
  });
  std::vector<Paper> papers = ShippedPapers().value();
  std::erase_if(papers, [&](const Paper& paper) {
    return !absl::StrContains(page, "\n| " + paper.name + ", ");
  });
  ASSERT_FALSE(questions.empty() || papers.empty());
  const auto report = MakeReport(*sources, Figures::kDraw, questions, papers);
  ASSERT_OK(report);
  EXPECT_THAT(report->warnings, testing::IsEmpty());
  for (const auto& [name, bytes] : report->files) {
    if (!IsCommitted(name)) continue;
    EXPECT_TRUE(ReadFile(kFolder + name).value_or("") == bytes)
        << name << " is out of date" << kAdvice;
  }
  for (const auto& entry :
       std::filesystem::recursive_directory_iterator(kFolder)) {
    const std::string name = entry.path().lexically_relative(kFolder);
    EXPECT_TRUE(entry.is_directory() || name == kManifest ||
                report->files.contains(name))
        << name << " does not belong to the report";
  }
}

TEST(RecordedReport, LinksOnlyToCommittedFiles) {
  const std::string page = ReadText(std::string(kFolder) + "REPORT.md").value();
  const RE2 link(R"(\]\(([^#)][^)]*)\))");
  std::string_view rest = page;
  int links = 0;
  for (std::string target; RE2::FindAndConsume(&rest, link, &target); ++links) {
    EXPECT_TRUE(IsCommitted(target) && Exists(kFolder + target)) << target;
  }
  EXPECT_GT(links, 0);
}

// Each panel of this figure has floors.
TEST(RecordedReport, NamesTheFloorOnceInALegend) {
  const auto figure = ReadText(std::string(kFolder) +
                               "figures/async_prefetch.many_tensors.svg");
  ASSERT_OK(figure);
  const size_t first = figure->find("floor</text>");
  EXPECT_NE(first, std::string::npos);
  EXPECT_EQ(figure->rfind("floor</text>"), first);
}

TEST(RecordedReport, HasNoFigureTallerThanAPage) {
  for (const auto& entry :
       std::filesystem::directory_iterator(std::string(kFolder) + "figures")) {
    if (entry.path().extension() != ".svg") continue;
    const std::string svg = ReadText(entry.path()).value();
    constexpr std::string_view kHeight = " height=\"";
    EXPECT_LE(std::stod(svg.substr(svg.find(kHeight) + kHeight.size())), 9 * 72)
        << entry.path();
  }
}

TEST(RecordedReport, ShowsAFigureAndCodeBesideEachAnswer) {
  const std::string page = ReadText(std::string(kFolder) + "REPORT.md").value();
  for (const char* id : {"Q1", "Q2", "Q3", "Q4", "Q5", "Latency"}) {
    const size_t start = page.find(absl::StrCat("### ", id, ". "));
    ASSERT_NE(start, std::string::npos) << id;
    EXPECT_THAT(page.substr(start, page.find("\n##", start) - start),
                testing::AllOf(testing::HasSubstr(absl::StrCat(
                                   "figures/answers.", id, ".svg")),
                               testing::HasSubstr("```python\n")));
  }
}

TEST(RecordedReport, HasNoHeadlineNumberFromFewSamples) {
  EXPECT_THAT(ReadText(std::string(kFolder) + "HEADLINE.md"),
              Holds(testing::Not(testing::ContainsRegex("[0-9] samples?[)]"))));
}

int CountMatches(std::string_view text, const RE2& pattern) {
  int count = 0;
  while (RE2::FindAndConsume(&text, pattern)) ++count;
  return count;
}

// Returns the template's text, with a 1 for each number that a placeholder
// prints.
std::string WithStandIns(const std::string& text) {
  using enum Placeholder::Function;
  const Sentence sentence = ParseSentence(text).value();
  std::string filled;
  for (const auto& piece : sentence.pieces) {
    const auto* placeholder = std::get_if<Placeholder>(&piece);
    if (placeholder == nullptr) {
      filled += std::get<std::string>(piece);
    } else if (placeholder->function == kPaysUntil) {
      filled += "from 1 to 1, and not at 1";
    } else if (placeholder->function == kBestSpeedup ||
               placeholder->function == kLeast) {
      filled += "1 at 1";
    } else {
      const std::string& name = placeholder->quantity;
      const bool is_text = placeholder->function == kWhich || name == "limit" ||
                           name == "verdict" || name == "output";
      filled += is_text ? "words" : "1";
    }
  }
  return filled;
}

// The project's rules of style bind no experiment that a user adds.
bool IsOurs(const StudyInfo& study) {
  return std::set<std::string>{"async_prefetch",       "colocation",
                               "conv_branches",        "stream_overlap",
                               "threads_vs_processes", "whole_networks"}
      .contains(study.experiment);
}

TEST(OurStudies, HaveFindingsOfAtMostFourSentencesAndSixNumbers) {
  // The digits in a name, such as p99 or ResNet-50, are no number.
  const RE2 number(R"((?:^|[ (])\d+)");
  const RE2 sentence_end(R"([.?!]"?(?: |$))");
  const StudyFiles files = StudyFiles::Find();
  ASSERT_FALSE(files.Titles().empty());
  for (const std::string& title : files.Titles()) {
    const size_t slash = title.find('/');
    StudyInfo study = {title.substr(0, slash), title.substr(slash + 1)};
    if (!IsOurs(study)) continue;
    ASSERT_OK(files.Apply(study));
    std::string finding;
    for (const std::string& text : study.presentation.finding) {
      absl::StrAppend(&finding, WithStandIns(text), " ");
    }
    EXPECT_LE(CountMatches(finding, sentence_end), 4)
        << title << ": " << finding;
    EXPECT_LE(CountMatches(finding, number), 6) << title << ": " << finding;
  }
}

TEST(OurStudies, HaveWordsForEachRecordedVariant) {
  std::vector<Source> sources = ReadSources(RecordedRuns()).value();
  const std::vector<StudyResults> studies =
      AnalyseInCurrentWords(sources).value();
  for (const StudyResults& study : studies) {
    if (!IsOurs(study.info)) continue;
    for (const std::string& variant : study.variants) {
      EXPECT_TRUE(study.info.presentation.variant_words.contains(variant))
          << study.Title() << " needs " << variant << " under [variants]";
    }
  }
}

TEST(RecordedRuns, HaveAColourForEachVariantOfAStudy) {
  const std::vector<Source> sources = ReadSources(RecordedRuns()).value();
  const std::vector<StudyResults> studies = Analyse(sources).value();
  const Palette palette = ChooseStyles(studies);
  for (const StudyResults& study : studies) {
    std::set<std::string> colours;
    for (const std::string& variant : study.variants) {
      colours.insert(palette.at(variant).colour);
    }
    EXPECT_EQ(colours.size(), study.variants.size()) << study.Title();
  }
}

TEST(RecordedRuns, AreOneForEachCardAndOfCleanCommits) {
  const std::vector<Source> sources = ReadSources(RecordedRuns()).value();
  EXPECT_EQ(sources.size(), RecordedRuns().size());
  for (const Source& source : sources) {
    for (const Case& result : source.run.cases) {
      ASSERT_EQ(source.run.Fact("dirty", result.id), "false");
    }
  }
}

TEST(RecordedRuns, HaveEveryStudyThatAPaperNames) {
  const std::vector<Source> sources = ReadSources(RecordedRuns()).value();
  const std::vector<StudyResults> studies = Analyse(sources).value();
  const std::vector<Paper> papers = ShippedPapers().value();
  for (const Paper& paper : papers) {
    for (const auto& [title, cases] : paper.Cases()) {
      EXPECT_EQ(std::ranges::count(studies, title, &StudyResults::Title), 1)
          << paper.name << " names " << title;
    }
  }
}

TEST(RecordedRuns, HaveEveryNameInThePapersAndTheStudiesFiles) {
  const std::vector<Source> sources = ReadSources(RecordedRuns()).value();
  std::vector<std::string> warnings;
  EXPECT_OK(CheckNames(sources, sources, ShippedPapers().value(), warnings));
  EXPECT_THAT(warnings, testing::IsEmpty());
}

// In these runs the two agree, though one late request is not an overload.
TEST(RecordedRuns, AreOverloadedJustWhereRequestsOutlastedTheBackground) {
  const std::vector<Source> sources = ReadSources(RecordedRuns()).value();
  for (const Source& source : sources) {
    for (const Case& result : source.run.cases) {
      EXPECT_EQ(IsOverloaded(result),
                result.Metric("late_fraction").value_or(0) > 0.01)
          << result.id.Path() << " " << ToString(result.id.params);
    }
  }
}

TEST(RecordedRuns, AnswerForAThrottledRunOnTheTerminalAndInTheReport) {
  const ScratchDirectory folder;
  std::string lines;
  for (const auto& [variant, batch] : {std::pair("serial", 1000),
                                       {"streams", 1000},
                                       {"serial", 100},
                                       {"streams", 100}}) {
    const Params point = {
        {"batch", batch}, {"branches", 6}, {"side", 200}, {"streams", 6}};
    lines += Dump(ToJson(
                 Case{.id = {"conv_branches", "dilated", variant, point},
                      .baseline = "serial",
                      .samples_ms = {1, 1, 1, 1, 1},
                      .metrics = {{"floor_ms", 1}},
                      .labels = {{"disturbed", "the card was throttled"}}})) +
             "\n";
  }
  folder.Write("conv_branches.jsonl", lines);
  folder.Write("run.json", R"({"card": "X1", "studies": [
      {"experiment": "conv_branches", "study": "dilated", "centre":
       {"batch": 1000, "branches": 6, "side": 200, "streams": 6}}]})");
  const auto report =
      MakeReport(ReadSources({folder.path()}).value(),
                 ReadSources(RecordedRuns()).value(), Figures::kOmit);
  ASSERT_OK(report);
  // The run has no PyTorch, so a recorded answer leads.
  EXPECT_THAT(report->files.at("REPORT.md"),
              testing::ContainsRegex(
                  "branches.\n\n..Recorded on NVIDIA [^:]*:.. Because one "
                  "conv[^\n]*\n\n"
                  "The run on X1 can't settle this: the card was throttled."
                  "\n\n..Recorded on NVIDIA [^:]*:.. C[+][+] differs"));

  std::vector<std::filesystem::path> runs = RecordedRuns();
  runs.insert(runs.begin(), folder.path());
  EXPECT_THAT(
      DescribeAnswers(runs),
      Holds(testing::AllOf(
          testing::HasSubstr("branches?\n  Because one conv"),
          testing::HasSubstr("\n  This run can't settle it: the card was "
                             "throttled.\n  C++ differs"))));
}

TEST(Readme, HoldsTheHeadlineNumbers) {
  const auto headline = ReadText(std::string(kFolder) + "HEADLINE.md");
  ASSERT_OK(headline);
  EXPECT_TRUE(ReadText("README.md").value().find(*headline) !=
              std::string::npos)
      << "README.md must hold this, as it is:\n"
      << *headline;
}

}  // namespace
}  // namespace streamlab::analysis
