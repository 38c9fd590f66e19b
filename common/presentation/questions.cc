#include "common/presentation/questions.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <tuple>

#include "absl/strings/ascii.h"
#include "common/base/status_macros.h"
#include "common/input/toml_table.h"
#include "common/presentation/study_files.h"

namespace streamlab {
namespace {

absl::StatusOr<Question> ReadQuestion(const TomlTable& table) {
  RETURN_IF_ERROR(table.AllowOnly({"id", "text", "workload"}));
  Question question;
  ASSIGN_OR_RETURN(question.id, table.GetLine("id"));
  if (question.id.empty() ||
      !std::ranges::all_of(question.id, absl::ascii_isalnum)) {
    return table.Error("id", "an id is letters and digits, such as Q6");
  }
  ASSIGN_OR_RETURN(question.text, table.GetLine("text"));
  ASSIGN_OR_RETURN(question.workload, table.GetLine("workload", ""));
  return question;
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

}  // namespace streamlab
