#include "analysis/commands/diagnose/cure_words.h"

#include <filesystem>
#include <vector>

#include "common/base/data_files.h"
#include "common/base/status_macros.h"
#include "common/input/toml_table.h"

namespace streamlab::analysis {

absl::StatusOr<CureWords> ReadCureWords() {
  const std::vector<std::filesystem::path> files =
      FindDataFiles("/experiments/cures.toml");
  if (files.empty()) {
    return absl::NotFoundError(
        "cures.toml is missing; unpack the whole bundle");
  }
  ASSIGN_OR_RETURN(const TomlTable file, TomlTable::Read(files[0]));
  CureWords all;
  for (int cause = 0; CauseWords& words : all) {
    ASSIGN_OR_RETURN(
        const TomlTable table,
        file.Get<TomlTable>(NameOf(static_cast<diagnosis::Cause>(cause++))));
    RETURN_IF_ERROR(table.AllowOnly(
        {"title", "pytorch", "pytorch_with_loader", "cuda", "study"}));
    ASSIGN_OR_RETURN(words.title, table.GetLine("title"));
    ASSIGN_OR_RETURN(words.pytorch, table.GetLine("pytorch", ""));
    ASSIGN_OR_RETURN(words.pytorch_with_loader,
                     table.GetLine("pytorch_with_loader", ""));
    ASSIGN_OR_RETURN(words.cuda, table.GetLine("cuda", ""));
    ASSIGN_OR_RETURN(words.study, table.GetLine("study", ""));
  }
  return all;
}

}  // namespace streamlab::analysis
