#include "common/presentation/papers.h"

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "common/base/data_files.h"
#include "common/base/status_macros.h"
#include "common/input/toml_table.h"

namespace streamlab {
namespace {

absl::StatusOr<Claim> ReadClaim(const TomlTable& table) {
  RETURN_IF_ERROR(table.AllowOnly({"figure", "text", "theirs", "study", "value",
                                   "over", "at_least", "at_most"}));
  Claim claim;
  ASSIGN_OR_RETURN(claim.figure, table.Get<std::string>("figure"));
  ASSIGN_OR_RETURN(claim.text, table.Get<std::string>("text"));
  ASSIGN_OR_RETURN(claim.theirs, table.Get<std::string>("theirs"));
  ASSIGN_OR_RETURN(claim.study, table.Get<std::string>("study"));
  ASSIGN_OR_RETURN(claim.value, table.Get<std::string>("value"));
  ASSIGN_OR_RETURN(claim.over, table.Get<std::string>("over", ""));
  if (table.Has("at_least")) {
    ASSIGN_OR_RETURN(claim.at_least, table.Get<double>("at_least"));
  }
  if (table.Has("at_most")) {
    ASSIGN_OR_RETURN(claim.at_most, table.Get<double>("at_most"));
  }
  if (!claim.at_least && !claim.at_most) {
    return table.Error("", "a claim needs a rule: at_least, at_most or both");
  }
  if (!claim.Admits(claim.at_least ? *claim.at_least : *claim.at_most)) {
    return table.Error("at_most", "no value can meet this rule");
  }
  return claim;
}

}  // namespace

std::map<std::string, std::vector<std::string>> Paper::Cases() const {
  std::map<std::string, std::vector<std::string>> cases;
  for (const Claim& claim : claims) {
    for (const std::string& placeholder : {claim.value, claim.over}) {
      if (placeholder.empty()) continue;
      cases[claim.study].push_back(
          placeholder.substr(placeholder.find(' ') + 1));
    }
  }
  return cases;
}

absl::StatusOr<Paper> ReadPaper(const std::filesystem::path& path) {
  ASSIGN_OR_RETURN(const TomlTable table, TomlTable::Read(path));
  RETURN_IF_ERROR(table.AllowOnly({"source", "card", "note", "claim"}));
  Paper paper = {.name = path.stem()};
  ASSIGN_OR_RETURN(paper.source, table.Get<std::string>("source"));
  ASSIGN_OR_RETURN(paper.card, table.Get<std::string>("card"));
  ASSIGN_OR_RETURN(paper.note, table.Get<std::string>("note", ""));
  ASSIGN_OR_RETURN(const auto claims,
                   table.Get<std::vector<TomlTable>>("claim"));
  for (const TomlTable& claim : claims) {
    ASSIGN_OR_RETURN(paper.claims.emplace_back(), ReadClaim(claim));
  }
  return paper;
}

absl::StatusOr<std::vector<Paper>> ShippedPapers() {
  std::vector<Paper> papers;
  for (const std::filesystem::path& file : FindDataFiles(".toml")) {
    if (file.parent_path().filename() != "papers") continue;
    ASSIGN_OR_RETURN(papers.emplace_back(), ReadPaper(file));
  }
  return papers;
}

}  // namespace streamlab
