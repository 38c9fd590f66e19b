#include "common/presentation/known_names.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <optional>
#include <ranges>
#include <set>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <variant>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "common/base/data_files.h"
#include "common/base/files.h"
#include "common/base/status_macros.h"
#include "common/presentation/columns.h"
#include "common/presentation/questions.h"
#include "common/presentation/selector.h"
#include "common/presentation/sentence.h"
#include "common/presentation/spelling.h"
#include "common/results/folders.h"

namespace streamlab {
namespace {

using Names = std::set<std::string>;

StudyInfo StudyWithTitle(const std::string& title) {
  const std::pair<std::string, std::string> names =
      absl::StrSplit(title, absl::MaxSplits('/', 1));
  return {.experiment = names.first, .name = names.second};
}

// Whether the study's source in the workspace of `bazel run` has that name in
// quotes, as it does for a variant that is newer than every run. Nothing if the
// workspace lacks the experiment.
std::optional<bool> SourceQuotes(const StudyInfo& study,
                                 const std::string& name) {
  namespace fs = std::filesystem;
  const char* workspace = std::getenv("BUILD_WORKSPACE_DIRECTORY");
  if (workspace == nullptr) return std::nullopt;
  const fs::path folder =
      fs::path(workspace) / "experiments" / study.experiment;
  const bool has_own_file = Exists(folder / "studies" / (study.name + ".cc"));
  std::optional<bool> quotes;
  std::error_code ignored;
  for (const fs::path& file :
       fs::recursive_directory_iterator(folder, ignored)) {
    const fs::path kind = file.extension();
    const bool of_another = has_own_file && file.stem() != study.name &&
                            file.parent_path() == folder / "studies";
    if (of_another || (kind != ".cc" && kind != ".h" && kind != ".py")) {
      continue;
    }
    quotes = absl::StrContains(ReadFile(file).value_or(""),
                               absl::StrCat("\"", name, "\""));
    if (*quotes) break;
  }
  return quotes;
}

std::string WithoutDigits(std::string name) {
  std::erase_if(name, absl::ascii_isdigit);
  return name;
}

// Holds the names in one study's placeholders and selectors against its own.
class NameChecker {
 public:
  NameChecker(StudyInfo study, StudyNames names)
      : study_(std::move(study)), names_(std::move(names)) {}

  // `is_complete` says that a recorded run would have had it.
  absl::Status CheckName(std::string_view kind, const std::string& name,
                         const Names& known, bool is_complete) const {
    if (known.contains(name)) return absl::OkStatus();
    const std::optional<bool> quoted = SourceQuotes(study_, name);
    if (quoted.value_or(false)) return absl::OkStatus();
    const std::string unknown = absl::StrCat("unknown ", kind, " ", name);
    for (const std::string& meant : known) {
      if (IsSlipFor(name, meant)) {
        return absl::InvalidArgumentError(
            absl::StrCat(unknown, "; did you mean ", meant, "?"));
      }
    }
    if (!is_complete || !quoted) return absl::OkStatus();
    return absl::InvalidArgumentError(
        absl::StrCat(unknown, "; choose from ", absl::StrJoin(known, ", ")));
  }

  // The same for a name that may be one of a numbered family, like depth_3.
  absl::Status CheckNumbered(std::string_view kind, const std::string& name,
                             const Names& known, bool is_complete) const {
    const bool in_family =
        std::ranges::any_of(known, [&](const std::string& other) {
          return WithoutDigits(other) == WithoutDigits(name) &&
                 std::ranges::any_of(other, absl::ascii_isdigit);
        });
    return in_family ? absl::OkStatus()
                     : CheckName(kind, name, known, is_complete);
  }

  absl::Status CheckAxis(const std::string& name) const {
    const auto axes = std::views::keys(names_.axes);
    return CheckName("axis", name, {axes.begin(), axes.end()},
                     names_.is_recorded);
  }

  absl::Status CheckMetric(const std::string& name) const {
    if (name.empty() || names_.metrics.contains(name) || IsDeclared(name, {})) {
      return absl::OkStatus();
    }
    Names known = names_.metrics;
    known.insert({"time", "speedup", "verdict", "floor", "limit", "lead",
                  "least", "which", "best_speedup", "pays_until",
                  "recommendation"});
    return CheckName("function or metric", name, known, names_.is_recorded);
  }

  absl::Status CheckSelector(const absl::StatusOr<Selector>& selector) const {
    RETURN_IF_ERROR(selector.status());
    for (const std::string& variant : selector->variants) {
      RETURN_IF_ERROR(CheckNumbered("variant", variant, names_.variants,
                                    names_.is_recorded));
    }
    for (const auto& [axis, value] : selector->values) {
      RETURN_IF_ERROR(CheckAxis(axis));
      double number = 0;
      if (value == kAnyValue || absl::SimpleAtod(value, &number) ||
          !names_.axes.contains(axis)) {
        continue;
      }
      RETURN_IF_ERROR(CheckNumbered("value of " + axis + ":", value,
                                    names_.axes.at(axis), names_.is_recorded));
    }
    return absl::OkStatus();
  }

  absl::Status CheckPlaceholder(
      const absl::StatusOr<Placeholder>& placeholder) const {
    RETURN_IF_ERROR(placeholder.status());
    RETURN_IF_ERROR(CheckMetric(placeholder->quantity));
    if (placeholder->function == Placeholder::Function::kLead) {
      RETURN_IF_ERROR(CheckSelector(LeaderOf(*placeholder)));
    }
    return CheckSelector(placeholder->selector);
  }

  // A paper's value, which must be that of a single case.
  absl::Status CheckValue(const std::string& text) const {
    const absl::StatusOr<Placeholder> value = ParsePlaceholder(text);
    RETURN_IF_ERROR(CheckPlaceholder(value));
    for (const std::vector<CaseId>& run : names_.runs) {
      const auto count = std::ranges::count_if(run, [&](const CaseId& id) {
        return value->selector.Matches(id, names_.centre);
      });
      if (count > 1) {
        return absl::InvalidArgumentError(absl::StrCat(
            "that is ", count, " cases; give every axis that varies"));
      }
    }
    return absl::OkStatus();
  }

  absl::Status CheckSentence(const std::string& text) const {
    ASSIGN_OR_RETURN(const Sentence sentence, ParseSentence(text));
    for (const Placeholder& placeholder : sentence.Placeholders()) {
      RETURN_IF_ERROR(CheckPlaceholder(placeholder));
    }
    return absl::OkStatus();
  }

 private:
  StudyInfo study_;
  StudyNames names_;
};

// Says in which text of which file a mistake is.
absl::Status Located(std::string_view file, std::string_view text,
                     const absl::Status& status) {
  if (status.ok()) return status;
  return absl::InvalidArgumentError(
      absl::StrCat(file, ": in \"", text, "\": ", status.message()));
}

}  // namespace

void KnownNames::Add(const Run& run, bool is_recorded) {
  std::map<std::string, std::vector<CaseId>> cases;
  const auto names_of = [&](const CaseId& id) -> StudyNames& {
    return studies_[id.experiment + "/" + id.study];
  };
  for (const StudyInfo& study : run.studies) {
    StudyNames& names = names_of({study.experiment, study.name});
    names.centre = study.presentation.centre;
    for (const std::string& axis : study.axes) names.axes[axis];
  }
  for (const Case& result : run.cases) {
    StudyNames& names = names_of(result.id);
    names.is_recorded |= is_recorded;
    names.variants.insert(result.id.variant);
    for (const auto& [axis, value] : result.id.params) {
      names.axes[axis].insert(ToString(value));
    }
    for (const auto& [name, value] : result.metrics) names.metrics.insert(name);
    for (const auto& [name, value] : result.labels) names.metrics.insert(name);
    cases[result.id.experiment + "/" + result.id.study].push_back(result.id);
  }
  for (const TraceSummary& trace : run.traces) {
    StudyNames& names = names_of(trace.id);
    for (const auto& [name, value] : trace.metrics) names.metrics.insert(name);
  }
  // Axes that the user typed may give a sound value several cases.
  if (!run.Fact("flags.axes").empty()) return;
  for (auto& [title, ids] : cases) {
    studies_[title].runs.push_back(std::move(ids));
  }
}

StudyNames KnownNames::NamesOf(const std::string& title) const {
  StudyNames names =
      studies_.contains(title) ? studies_.at(title) : StudyNames();
  StudyInfo study = StudyWithTitle(title);
  // Whatever shows the study's words reports a file that can't be read.
  files_.Apply(study).IgnoreError();
  for (const auto& [name, info] : study.presentation.axis_info) {
    names.axes[name];
  }
  for (const auto& [name, info] : study.presentation.metric_info) {
    names.metrics.insert(name);
  }
  return names;
}

absl::Status KnownNames::CheckTitle(const std::string& title) const {
  Names known = files_.Titles();
  bool any_recorded = false;
  for (const auto& [other, names] : studies_) {
    known.insert(other);
    any_recorded |= names.is_recorded;
  }
  const StudyInfo study = StudyWithTitle(title);
  if (known.contains(title) || SourceQuotes(study, study.name) == true) {
    return absl::OkStatus();
  }
  const auto meant = std::ranges::find_if(
      known, [&](const std::string& other) { return IsSlipFor(title, other); });
  if (meant != known.end()) {
    return absl::InvalidArgumentError(
        absl::StrCat("unknown study; did you mean ", *meant, "?"));
  }
  if (!any_recorded || std::getenv("BUILD_WORKSPACE_DIRECTORY") == nullptr) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError("unknown study; choose from " +
                                    absl::StrJoin(known, ", "));
}

absl::Status KnownNames::Check(const Paper& paper) const {
  const std::string file = absl::StrCat("papers/", paper.name, ".toml");
  std::map<std::string, NameChecker> checkers;
  for (const auto& [title, cases] : paper.Cases()) {
    RETURN_IF_ERROR(Located(file, title, CheckTitle(title)));
    checkers.try_emplace(title, StudyWithTitle(title), NamesOf(title));
  }
  const auto check = [&](const std::string& title,
                         const auto& ours) -> absl::Status {
    for (const std::string& text : {ours.value, ours.over}) {
      if (text.empty()) continue;
      RETURN_IF_ERROR(Located(file, text, checkers.at(title).CheckValue(text)));
    }
    return absl::OkStatus();
  };
  for (const Claim& claim : paper.claims) {
    RETURN_IF_ERROR(check(claim.study, claim));
  }
  for (const PublishedSeries& series : paper.series) {
    for (const PublishedSeries::Value& value : series.values) {
      RETURN_IF_ERROR(check(series.study, value));
    }
  }
  for (const PublishedTimeline& timeline : paper.timelines) {
    const NameChecker& checker = checkers.at(timeline.study);
    RETURN_IF_ERROR(Located(file, timeline.y, checker.CheckMetric(timeline.y)));
    for (const std::string& text : timeline.cases) {
      RETURN_IF_ERROR(
          Located(file, text, checker.CheckSelector(ParseSelector(text))));
    }
  }
  return absl::OkStatus();
}

absl::Status KnownNames::Check(const StudyInfo& study) const {
  const std::string title = study.experiment + "/" + study.name;
  const std::string file =
      files_.Has(study)
          ? absl::StrCat(study.experiment, "/studies/", study.name, ".toml")
          : title;
  const NameChecker checker(study, NamesOf(title));
  const Presentation& shown = study.presentation;
  std::vector<std::string> sentences = shown.finding;
  Names asked;
  for (const auto* answers : {&shown.answers, &shown.pytorch_answers}) {
    for (const auto& [id, texts] : *answers) {
      asked.insert(id);
      sentences.insert(sentences.end(), texts.begin(), texts.end());
    }
  }
  if (!asked.empty()) {
    ASSIGN_OR_RETURN(const std::vector<Question> questions, ReadQuestions());
    Names ids;
    for (const Question& question : questions) ids.insert(question.id);
    for (const std::string& id : asked) {
      // Another workspace may have replaced the project's questions.
      RETURN_IF_ERROR(Located(
          file, "answers",
          checker.CheckNumbered("question", id, ids, /*is_complete=*/false)));
    }
  }
  for (const std::string& text : sentences) {
    RETURN_IF_ERROR(Located(file, text, checker.CheckSentence(text)));
  }
  for (const std::string& text : SelectorsIn(shown)) {
    RETURN_IF_ERROR(
        Located(file, text, checker.CheckSelector(ParseSelector(text))));
  }
  std::vector<std::string> metrics = shown.columns;
  metrics.push_back(shown.figure.y);
  for (const auto* panels : {&shown.panels, &shown.curves}) {
    for (const Presentation::Panel& panel : *panels) {
      RETURN_IF_ERROR(Located(file, "the panel " + panel.title,
                              checker.CheckSelector(SelectorOf(panel))));
      metrics.insert(metrics.end(), {panel.y, panel.against});
      metrics.insert(metrics.end(), panel.parts.begin(), panel.parts.end());
    }
  }
  for (const std::string& name : metrics) {
    RETURN_IF_ERROR(Located(file, name, checker.CheckMetric(name)));
  }
  return absl::OkStatus();
}

absl::StatusOr<KnownNames> ReadRecordedNames() {
  KnownNames names;
  for (const std::filesystem::path& parent : RecordedRuns()) {
    for (const Folder& folder : FoldersOf(parent)) {
      ASSIGN_OR_RETURN(const Run run, ReadRun(folder.path));
      names.AddRecorded(run);
    }
  }
  return names;
}

}  // namespace streamlab
