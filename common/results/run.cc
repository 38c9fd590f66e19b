#include "common/results/run.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "common/base/files.h"
#include "common/base/format.h"
#include "common/base/status_macros.h"
#include "common/results/older_forms.h"
#include "common/results/serialize.h"

namespace streamlab {
namespace {

namespace fs = std::filesystem;

absl::Status ErrorAt(std::string_view place, std::string_view cause) {
  return absl::InvalidArgumentError(OneLine(absl::StrCat(place, ": ", cause)));
}

// Reads a record from each line. `seen` has the place of each one so far, or is
// null if records may repeat.
template <typename Record>
absl::Status ReadLines(const fs::path& file,
                       absl::StatusOr<Record> (*from_json)(const Json&),
                       std::map<CaseId, std::string>* seen,
                       std::vector<Record>& records,
                       std::vector<std::string>& warnings) {
  ASSIGN_OR_RETURN(const std::string whole, ReadText(file));
  // A crash can leave the end of a file filled with zeros.
  const std::string_view text = std::string_view(whole).substr(
      0, whole.find_last_not_of(std::string_view("\0 \t\n", 4)) + 1);
  int number = 0;
  for (const std::string_view line : absl::StrSplit(text, '\n')) {
    ++number;
    if (absl::StripAsciiWhitespace(line).empty()) continue;
    const std::string place = absl::StrCat(file.string(), ":", number);
    if (line.size() > kMaxLineBytes) {
      return ErrorAt(place,
                     "longer than the limit of " + FormatBytes(kMaxLineBytes));
    }
    const absl::StatusOr<Json> json = ParseJson(line, number);
    if (absl::IsOutOfRange(json.status()) && line.end() == text.end()) {
      warnings.push_back(place +
                         ": the last line is cut short, and is left out");
      break;
    }
    if (!json.ok()) {
      return absl::InvalidArgumentError(
          absl::StrCat(file.string(), ":", json.status().message()));
    }
    absl::StatusOr<Record> record = from_json(*json);
    if (!record.ok()) return ErrorAt(place, record.status().message());
    if (seen != nullptr && !seen->emplace(record->id, place).second) {
      return ErrorAt(
          place,
          absl::StrCat(record->id.Path(), " ", ToString(record->id.params),
                       " appears twice, first at ", seen->at(record->id)));
    }
    records.push_back(*std::move(record));
  }
  return absl::OkStatus();
}

void Flatten(const Json& object, const std::string& prefix,
             std::map<std::string, std::string>& facts) {
  for (const auto& [key, value] : object.items()) {
    if (value.is_object()) {
      Flatten(value, absl::StrCat(prefix, key, "."), facts);
    } else if (!value.is_null()) {
      facts[prefix + key] =
          value.is_string() ? value.get<std::string>() : Dump(value);
    }
  }
}

absl::Status ReadDescription(const fs::path& file, Run& run) {
  ASSIGN_OR_RETURN(const std::string text, ReadText(file));
  absl::StatusOr<Json> json = ParseJson(text);
  if (!json.ok()) {
    return absl::InvalidArgumentError(
        absl::StrCat(file.string(), ":", json.status().message()));
  }
  const auto place = [&](std::string_view key) {
    const size_t at = text.find(absl::StrCat("\"", key, "\""));
    const std::string before =
        at == std::string::npos ? "" : text.substr(0, at);
    return absl::StrCat(file.string(), ":",
                        1 + std::ranges::count(before, '\n'));
  };
  if (!json->is_object() || json->contains("schema")) {
    if (const absl::Status schema = CheckSchema(*json); !schema.ok()) {
      return ErrorAt(place("schema"), schema.message());
    }
  }
  for (const Json& item : json->value("studies", Json())) {
    absl::StatusOr<StudyInfo> study = StudyFromJson(item);
    if (!study.ok()) {
      return ErrorAt(place("studies"), absl::StrCat("in \"studies\", ",
                                                    study.status().message()));
    }
    UpgradeStudy(item, *study);
    run.studies.push_back(*std::move(study));
  }
  json->erase("studies");
  Flatten(*json, "", run.provenance);
  return absl::OkStatus();
}

}  // namespace

std::string Run::Fact(const std::string& key) const {
  const auto fact = provenance.find(key);
  return fact == provenance.end() ? "" : fact->second;
}

std::string Run::Fact(const std::string& key, const CaseId& id) const {
  const auto folder = folder_of.find(id);
  if (folder == folder_of.end()) return Fact(key);
  const Facts& facts = folders[folder->second];
  return facts.contains(key) ? facts.at(key) : "";
}

bool Run::LackedAGpu(const Case& result) const {
  return result.status == CaseStatus::kSkipped && !result.reason.empty() &&
         result.reason == Fact("gpu_skipped");
}

// Hidden files are what editors and macOS leave beside the real ones.
std::vector<fs::path> CaseFiles(const fs::path& folder) {
  std::vector<fs::path> files;
  std::error_code ignored;
  for (const fs::path& file : fs::directory_iterator(folder, ignored)) {
    if (absl::AsciiStrToLower(file.extension().native()) == ".jsonl" &&
        !file.filename().native().starts_with('.')) {
      files.push_back(file);
    }
  }
  std::ranges::sort(files);
  return files;
}

absl::StatusOr<Run> ReadRun(const fs::path& path) {
  std::error_code ignored;
  if (!fs::is_directory(path, ignored)) return ReadRunFiles({path});
  const std::vector<fs::path> files = CaseFiles(path);
  Run run;
  if (!files.empty()) {
    ASSIGN_OR_RETURN(run, ReadRunFiles(files));
  } else if (Exists(path / kRunFile)) {
    RETURN_IF_ERROR(ReadDescription(path / kRunFile, run));
  }
  size_t expected = 0;
  if (!absl::SimpleAtoi(run.Fact("planned_cases"), &expected) &&
      files.empty()) {
    return absl::NotFoundError(path.string() +
                               ": no .jsonl file of results is there");
  }
  if (run.cases.size() < expected) {
    run.warnings.push_back(absl::StrCat(path.filename().string(), " has only ",
                                        run.cases.size(), " of its ", expected,
                                        " cases; --resume finishes it"));
  }
  return run;
}

bool HoldsRun(const fs::path& folder) {
  return Exists(folder / kRunFile) || !CaseFiles(folder).empty();
}

absl::StatusOr<Run> ReadRunFiles(absl::Span<const fs::path> files) {
  const fs::path folder = files.front().parent_path();
  Run run;
  std::map<CaseId, std::string> seen;
  for (const fs::path& file : files) {
    const size_t first = run.cases.size();
    RETURN_IF_ERROR(
        ReadLines(file, CaseFromJson, &seen, run.cases, run.warnings));
    for (size_t i = first; i < run.cases.size(); ++i) {
      UpgradeCase(file, run.cases[i]);
    }
  }
  if (Exists(folder / kRepeatFile)) {
    RETURN_IF_ERROR(ReadLines(folder / kRepeatFile, CaseFromJson, nullptr,
                              run.repeats, run.warnings));
  }
  if (Exists(folder / kRunFile)) {
    RETURN_IF_ERROR(ReadDescription(folder / kRunFile, run));
  }
  if (Exists(folder / kTraceFile)) {
    std::map<CaseId, std::string> traced;
    RETURN_IF_ERROR(ReadLines(folder / kTraceFile, TraceFromJson, &traced,
                              run.traces, run.warnings));
    std::erase_if(run.traces, [&](const TraceSummary& trace) {
      return !seen.contains(trace.id);
    });
  }
  return run;
}

}  // namespace streamlab
