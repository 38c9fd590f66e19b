#include "common/presentation/questions.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "common/base/data_files.h"
#include "common/base/files.h"
#include "common/base/status_macros.h"
#include "common/input/toml_table.h"
#include "common/presentation/study_files.h"

namespace streamlab {
namespace {

absl::StatusOr<Question> ReadQuestion(const TomlTable& table) {
  RETURN_IF_ERROR(
      table.AllowOnly({"id", "text", "workload", "example", "evidence"}));
  Question question;
  ASSIGN_OR_RETURN(question.id, table.GetLine("id"));
  if (question.id.empty() ||
      !std::ranges::all_of(question.id, absl::ascii_isalnum)) {
    return table.Error("id", "an id is letters and digits, such as Q6");
  }
  ASSIGN_OR_RETURN(question.text, table.GetLine("text"));
  ASSIGN_OR_RETURN(question.workload, table.GetLine("workload", ""));
  ASSIGN_OR_RETURN(question.example, table.GetLine("example", ""));
  if (table.Has("evidence")) {
    ASSIGN_OR_RETURN(const auto evidence, table.Get<TomlTable>("evidence"));
    for (const std::string& study : evidence.Keys()) {
      ASSIGN_OR_RETURN(question.evidence[study], evidence.GetLine(study));
    }
  }
  return question;
}

// The workspace's copy comes before the one that ships with this program.
absl::StatusOr<std::string> ReadExample(const std::string& path) {
  if (const char* workspace = std::getenv("BUILD_WORKSPACE_DIRECTORY")) {
    const std::filesystem::path own = std::filesystem::path(workspace) / path;
    if (Exists(own)) return ReadText(own);
  }
  const std::vector<std::filesystem::path> shipped = FindDataFiles("/" + path);
  if (shipped.empty()) return absl::NotFoundError("can't find " + path);
  return ReadText(shipped[0]);
}

void AppendUnindented(const std::vector<std::string_view>& stretch,
                      std::vector<std::string>& lines) {
  size_t indent = std::string_view::npos;
  for (const std::string_view line : stretch) {
    indent = std::min(indent, line.find_first_not_of(" \t"));
  }
  if (indent == std::string_view::npos) return;
  if (!lines.empty()) lines.emplace_back();
  for (const std::string_view line : stretch) {
    lines.emplace_back(line.substr(std::min(indent, line.size())));
  }
}

}  // namespace

absl::StatusOr<std::vector<Question>> ReadQuestions() {
  // By folder, so that the workspace's copy of a file replaces the shipped one.
  std::map<std::filesystem::path, std::filesystem::path> files;
  for (const std::filesystem::path& path : FindPresentationFiles()) {
    if (!IsStudyFile(path)) files[path.parent_path().filename()] = path;
  }
  std::vector<Question> questions;
  for (const auto& [folder, path] : files) {
    ASSIGN_OR_RETURN(const TomlTable file, TomlTable::Read(path));
    RETURN_IF_ERROR(file.AllowOnly({"question"}));
    ASSIGN_OR_RETURN(const auto tables,
                     file.Get<std::vector<TomlTable>>("question"));
    for (const TomlTable& table : tables) {
      ASSIGN_OR_RETURN(const Question question, ReadQuestion(table));
      if (std::ranges::count(questions, question.id, &Question::id) > 0) {
        return table.Error("id", "two questions have the id " + question.id);
      }
      questions.push_back(question);
    }
  }
  std::ranges::sort(questions, {}, [](const Question& question) {
    return std::tuple(question.id.size(), question.id);
  });
  return questions;
}

absl::StatusOr<std::vector<std::string>> ReadKeyLines(
    const Question& question) {
  ASSIGN_OR_RETURN(const std::string text, ReadExample(question.example));
  std::vector<std::string> lines;
  std::vector<std::string_view> stretch;
  bool is_open = false;
  for (const std::string_view line : absl::StrSplit(text, '\n')) {
    const std::string_view bare = absl::StripAsciiWhitespace(line);
    if (bare == "# [key lines]") {
      is_open = true;
    } else if (bare == "# [end]") {
      AppendUnindented(stretch, lines);
      stretch.clear();
      is_open = false;
    } else if (is_open) {
      stretch.push_back(absl::StripTrailingAsciiWhitespace(line));
    }
  }
  if (lines.empty() || is_open) {
    return absl::InvalidArgumentError(
        question.example +
        R"( needs lines between a "# [key lines]" and an "# [end]")");
  }
  return lines;
}

}  // namespace streamlab
