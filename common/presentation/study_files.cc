#include "common/presentation/study_files.h"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <set>
#include <string>
#include <system_error>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/base/data_files.h"
#include "common/base/files.h"
#include "common/base/status_macros.h"
#include "common/input/toml_table.h"
#include "common/presentation/sentence.h"

namespace streamlab {
namespace {

namespace fs = std::filesystem;

using Texts = std::vector<std::string>;

template <typename Parse>
absl::StatusOr<Texts> ReadParsed(const TomlTable& table, const std::string& key,
                                 Parse parse) {
  ASSIGN_OR_RETURN(Texts texts, table.GetLines(key));
  for (const std::string& text : texts) {
    if (const absl::Status parsed = parse(text).status(); !parsed.ok()) {
      return table.Error(key,
                         absl::StrCat("in \"", text, "\": ", parsed.message()));
    }
  }
  return texts;
}

absl::StatusOr<std::vector<Presentation::Panel>> ReadPanels(
    const TomlTable& file, const char* key) {
  ASSIGN_OR_RETURN(const auto tables, file.Get<std::vector<TomlTable>>(
                                          key, std::vector<TomlTable>()));
  std::vector<Presentation::Panel> panels;
  for (const TomlTable& table : tables) {
    RETURN_IF_ERROR(table.AllowOnly(
        {"title", "x", "y", "rows", "where", "against", "parts", "beside"}));
    Presentation::Panel& panel = panels.emplace_back();
    ASSIGN_OR_RETURN(panel.title, table.GetLine("title", ""));
    ASSIGN_OR_RETURN(panel.x, table.GetLine("x", ""));
    ASSIGN_OR_RETURN(panel.y, table.GetLine("y", panel.y));
    ASSIGN_OR_RETURN(panel.rows, table.GetLine("rows", ""));
    ASSIGN_OR_RETURN(panel.where, table.GetLine("where", ""));
    ASSIGN_OR_RETURN(panel.against, table.GetLine("against", ""));
    ASSIGN_OR_RETURN(panel.parts, table.GetLines("parts"));
    ASSIGN_OR_RETURN(panel.beside, table.GetLine("beside", ""));
    RETURN_IF_ERROR(ReadParsed(table, "where", ParseSelector).status());
  }
  return panels;
}

// The key holds tables, or only their selectors.
absl::StatusOr<std::vector<Presentation::Headline>> ReadHeadline(
    const TomlTable& file) {
  std::vector<Presentation::Headline> headline;
  const auto tables = file.Get<std::vector<TomlTable>>("headline");
  if (!tables.ok()) {
    ASSIGN_OR_RETURN(const Texts selectors,
                     ReadParsed(file, "headline", ParseSelector));
    for (const std::string& where : selectors) headline.push_back({where});
    return headline;
  }
  for (const TomlTable& table : *tables) {
    RETURN_IF_ERROR(table.AllowOnly({"where", "job", "against"}));
    Presentation::Headline& cases = headline.emplace_back();
    ASSIGN_OR_RETURN(cases.where, table.GetLine("where"));
    ASSIGN_OR_RETURN(cases.job, table.GetLine("job", ""));
    ASSIGN_OR_RETURN(cases.against, table.GetLine("against", ""));
    RETURN_IF_ERROR(ReadParsed(table, "where", ParseSelector).status());
  }
  return headline;
}

absl::Status ReadAnswers(const TomlTable& file, const char* key,
                         Presentation::Answers& answers) {
  if (!file.Has(key)) return absl::OkStatus();
  ASSIGN_OR_RETURN(const auto table, file.Get<TomlTable>(key));
  for (const std::string& id : table.Keys()) {
    ASSIGN_OR_RETURN(answers[id], ReadParsed(table, id, ParseSentence));
  }
  return absl::OkStatus();
}

absl::Status ReadWords(const TomlTable& file, const char* key,
                       std::map<std::string, std::string>& words) {
  if (!file.Has(key)) return absl::OkStatus();
  ASSIGN_OR_RETURN(const auto table, file.Get<TomlTable>(key));
  for (const std::string& name : table.Keys()) {
    ASSIGN_OR_RETURN(words[name], table.GetLine(name));
  }
  return absl::OkStatus();
}

absl::Status ReadColumns(const TomlTable& file, const char* key,
                         std::map<std::string, ColumnInfo>& columns) {
  if (!file.Has(key)) return absl::OkStatus();
  ASSIGN_OR_RETURN(const auto all, file.Get<TomlTable>(key));
  for (const std::string& name : all.Keys()) {
    ASSIGN_OR_RETURN(const auto table, all.Get<TomlTable>(name));
    RETURN_IF_ERROR(table.AllowOnly({"label", "unit"}));
    ASSIGN_OR_RETURN(columns[name].label, table.GetLine("label", name));
    ASSIGN_OR_RETURN(columns[name].unit, table.GetLine("unit", ""));
  }
  return absl::OkStatus();
}

absl::Status ReadStudyFile(const fs::path& path, StudyInfo& study) {
  ASSIGN_OR_RETURN(const TomlTable file, TomlTable::Read(path));
  RETURN_IF_ERROR(file.AllowOnly(
      {"question", "finding", "answers", "pytorch_answers", "columns",
       "headline", "timelines", "block_timelines", "figure", "panel", "curve",
       "axes", "metrics", "variants", "values"}));
  Presentation shown = {.centre = study.presentation.centre};
  ASSIGN_OR_RETURN(study.question, file.GetLine("question", study.question));
  ASSIGN_OR_RETURN(shown.finding, ReadParsed(file, "finding", ParseSentence));
  RETURN_IF_ERROR(ReadAnswers(file, "answers", shown.answers));
  RETURN_IF_ERROR(ReadAnswers(file, "pytorch_answers", shown.pytorch_answers));
  ASSIGN_OR_RETURN(shown.columns, file.GetLines("columns"));
  ASSIGN_OR_RETURN(shown.headline, ReadHeadline(file));
  ASSIGN_OR_RETURN(shown.timelines,
                   ReadParsed(file, "timelines", ParseSelector));
  ASSIGN_OR_RETURN(shown.block_timelines,
                   ReadParsed(file, "block_timelines", ParseSelector));
  if (file.Has("figure")) {
    ASSIGN_OR_RETURN(const auto figure, file.Get<TomlTable>("figure"));
    RETURN_IF_ERROR(figure.AllowOnly({"x", "y"}));
    ASSIGN_OR_RETURN(shown.figure.x, figure.GetLine("x", ""));
    ASSIGN_OR_RETURN(shown.figure.y, figure.GetLine("y", shown.figure.y));
  }
  ASSIGN_OR_RETURN(shown.panels, ReadPanels(file, "panel"));
  ASSIGN_OR_RETURN(shown.curves, ReadPanels(file, "curve"));
  RETURN_IF_ERROR(ReadColumns(file, "axes", shown.axis_info));
  RETURN_IF_ERROR(ReadColumns(file, "metrics", shown.metric_info));
  RETURN_IF_ERROR(ReadWords(file, "variants", shown.variant_words));
  RETURN_IF_ERROR(ReadWords(file, "values", shown.value_words));
  study.presentation = std::move(shown);
  return absl::OkStatus();
}

}  // namespace

bool IsStudyFile(const fs::path& path) {
  return path.extension() == ".toml" &&
         path.parent_path().filename() == "studies";
}

bool IsPresentationFile(const fs::path& path) {
  return IsStudyFile(path) || path.filename() == "questions.toml";
}

std::vector<fs::path> FindPresentationFiles() {
  std::vector<fs::path> files = FindDataFiles(".toml");
  if (const char* workspace = std::getenv("BUILD_WORKSPACE_DIRECTORY")) {
    const auto shipped = std::ssize(files);
    std::error_code ignored;
    const fs::path root = fs::path(workspace) / "experiments";
    files.push_back(root / "questions.toml");
    for (const fs::path& experiment : fs::directory_iterator(root, ignored)) {
      files.push_back(experiment / "questions.toml");
      for (const fs::path& file :
           fs::directory_iterator(experiment / "studies", ignored)) {
        files.push_back(file);
      }
    }
    std::sort(files.begin() + shipped, files.end());
  }
  std::erase_if(files, [](const fs::path& file) {
    return !IsPresentationFile(file) || !Exists(file);
  });
  return files;
}

StudyFiles StudyFiles::Find() {
  StudyFiles found;
  for (const fs::path& file : FindPresentationFiles()) {
    if (!IsStudyFile(file)) continue;
    found.files_[{file.parent_path().parent_path().filename(), file.stem()}] =
        file;
  }
  return found;
}

bool StudyFiles::Has(const StudyInfo& study) const {
  return files_.contains({study.experiment, study.name});
}

std::set<std::string> StudyFiles::Titles() const {
  std::set<std::string> titles;
  for (const auto& [study, file] : files_) {
    titles.insert(absl::StrCat(study.first, "/", study.second));
  }
  return titles;
}

absl::Status StudyFiles::Apply(StudyInfo& study) const {
  if (!Has(study)) return absl::OkStatus();
  return ReadStudyFile(files_.at({study.experiment, study.name}), study);
}

}  // namespace streamlab
