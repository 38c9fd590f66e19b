#include "common/presentation/questions.h"

#include <algorithm>
#include <filesystem>
#include <set>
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
  std::vector<Question> questions;
  for (const std::filesystem::path& path : FindPresentationFiles()) {
    if (path.parent_path().filename() == "studies") continue;
    ASSIGN_OR_RETURN(const TomlTable file, TomlTable::Read(path));
    RETURN_IF_ERROR(file.AllowOnly({"question"}));
    ASSIGN_OR_RETURN(const auto tables,
                     file.Get<std::vector<TomlTable>>("question"));
    std::set<std::string> ids;
    for (const TomlTable& table : tables) {
      ASSIGN_OR_RETURN(const Question question, ReadQuestion(table));
      if (!ids.insert(question.id).second)
        return table.Error("id", "two questions have the id " + question.id);
      std::erase_if(questions, [&](const Question& earlier) {
        return earlier.id == question.id;
      });
      questions.push_back(question);
    }
  }
  std::ranges::sort(questions, {}, [](const Question& question) {
    return std::tuple(question.id.size(), question.id);
  });
  return questions;
}

}  // namespace streamlab
