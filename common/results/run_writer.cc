#include "common/results/run_writer.h"

#include <filesystem>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "common/base/short_paths.h"
#include "common/base/status_macros.h"
#include "common/results/run.h"
#include "common/results/serialize.h"

namespace streamlab {

namespace fs = std::filesystem;

namespace {

// People share runs, and an error or a label may quote a path. A point's values
// stay as they are, since they identify its cases.
Json WithShortPaths(Json json) {
  if (json.is_string()) return ShortenPaths(json.get<std::string>());
  if (!json.is_structured()) return json;
  for (const auto& [key, value] : json.items()) {
    if (key != "params") value = WithShortPaths(std::move(value));
  }
  return json;
}

}  // namespace

absl::StatusOr<RunWriter> RunWriter::Reopen(const fs::path& folder) {
  RETURN_IF_ERROR(MakeDirectories(folder));
  absl::StatusOr<FileLock> lock = FileLock::Take(folder);
  if (absl::IsUnavailable(lock.status())) {
    return absl::AlreadyExistsError(folder.string() +
                                    " is being written by another run");
  }
  RETURN_IF_ERROR(lock.status());
  return RunWriter(folder, *std::move(lock));
}

absl::Status RunWriter::Retain(
    absl::FunctionRef<bool(const CaseId&)> keep) const {
  std::vector<fs::path> files = CaseFiles(folder_);
  if (Exists(folder_ / kTraceFile)) files.push_back(folder_ / kTraceFile);
  for (const fs::path& file : files) {
    ASSIGN_OR_RETURN(const std::string text, ReadText(file));
    std::string kept;
    for (const std::string_view line : absl::StrSplit(text, '\n')) {
      const absl::StatusOr<CaseId> id =
          IdFromJson(ParseJson(line).value_or(Json()));
      if (id.ok() && keep(*id)) absl::StrAppend(&kept, line, "\n");
    }
    if (kept != ReadFile(file).value_or("")) {
      RETURN_IF_ERROR(WriteFile(file, kept, WriteMode::kAtomic));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<RunWriter> RunWriter::Claim(const fs::path& folder) {
  RETURN_IF_ERROR(MakeDirectories(folder));
  const absl::Status claim =
      CaseFiles(folder).empty()
          ? WriteFile(folder / kRunFile, kBareClaim, WriteMode::kCreate)
          : absl::AlreadyExistsError("");
  if (absl::IsAlreadyExists(claim)) {
    return absl::AlreadyExistsError(
        folder.string() +
        " already holds a run; choose another --out, or --resume");
  }
  RETURN_IF_ERROR(claim);
  return Reopen(folder);
}

absl::Status RunWriter::Describe(Json provenance,
                                 absl::Span<const StudyInfo> studies) const {
  provenance["schema"] = kSchemaVersion;
  provenance.erase("studies");
  for (const StudyInfo& study : studies) {
    provenance["studies"].push_back(ToJson(study));
  }
  return WriteFile(folder_ / kRunFile,
                   Dump(WithShortPaths(provenance), 2) + "\n",
                   WriteMode::kAtomic);
}

absl::Status RunWriter::Append(absl::Span<const Case> cases) const {
  if (cases.empty()) return absl::OkStatus();
  std::string lines;
  for (const Case& result : cases) {
    absl::StrAppend(&lines, Dump(WithShortPaths(ToJson(result))), "\n");
  }
  return WriteFile(folder_ / (cases[0].id.experiment + ".jsonl"), lines,
                   WriteMode::kAppend);
}

absl::Status RunWriter::AddTrace(const TraceSummary& summary,
                                 const std::string& perfetto) const {
  const fs::path summaries = folder_ / kTraceFile;
  const std::string name = absl::StrReplaceAll(
      absl::StrCat(summary.id.Path(), " ", ToString(summary.id.params)),
      {{"/", "."}, {" ", "."}});
  RETURN_IF_ERROR(MakeDirectories(summaries.parent_path()));
  RETURN_IF_ERROR(
      WriteFile(summaries.parent_path() / (name + ".trace.json"), perfetto));
  return WriteFile(summaries, Dump(ToJson(summary)) + "\n", WriteMode::kAppend);
}

}  // namespace streamlab
