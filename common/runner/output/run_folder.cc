#include "common/runner/output/run_folder.h"

#include <algorithm>
#include <filesystem>
#include <set>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "common/base/files.h"
#include "common/base/status_macros.h"

namespace streamlab {
namespace {

absl::StatusOr<RunWriter> ClaimFolder(const Options& options) {
  if (options.resume) return RunWriter::Reopen(UserPath(options.out));
  if (!options.out.empty()) return RunWriter::Claim(UserPath(options.out));
  const std::string name = absl::FormatTime("runs/%Y%m%d-%H%M%S", absl::Now(),
                                            absl::LocalTimeZone());
  absl::StatusOr<RunWriter> writer = RunWriter::Claim(UserPath(name));
  for (int copy = 2; absl::IsAlreadyExists(writer.status()); ++copy) {
    writer = RunWriter::Claim(UserPath(absl::StrCat(name, "-", copy)));
  }
  return writer;
}

absl::Status CheckSame(const Json& before, const Json& now) {
  const auto compare = [](const std::string& what, const Json& old_facts,
                          const Json& new_facts, const std::string& key) {
    const auto text = [&](const Json& facts) {
      return facts.contains(key) ? Dump(facts[key]) : "none";
    };
    if (old_facts.contains(key) == new_facts.contains(key) &&
        (!old_facts.contains(key) || old_facts[key] == new_facts[key])) {
      return absl::OkStatus();
    }
    return absl::FailedPreconditionError(
        absl::StrCat("--resume: ", what, " was ", text(old_facts),
                     " and is now ", text(new_facts),
                     "; go back to that, or start afresh with another --out"));
  };
  RETURN_IF_ERROR(compare("the card", before, now, "card"));
  RETURN_IF_ERROR(compare("the build", before, now, "build_id"));
  RETURN_IF_ERROR(compare("the shard", before, now, "shard"));
  RETURN_IF_ERROR(compare("the number of shards", before, now, "shards"));
  const Json old_flags = before.value("flags", Json::object());
  for (const Json& flags : {old_flags, now["flags"]}) {
    for (const auto& [flag, value] : flags.items()) {
      RETURN_IF_ERROR(
          compare("the flag " + flag, old_flags, now["flags"], flag));
    }
  }
  return absl::OkStatus();
}

// A point's variants are timed together, so a part of one is of no use.
absl::Status DropBrokenPoints(const WorkList& work, RunFolder& folder) {
  std::set<CaseId> present;
  for (const Case& result : folder.earlier.cases) present.insert(result.id);
  for (const WorkItem& item : work.items) {
    const auto is_present = [&](const std::string& variant) {
      return present.contains(item.Id(variant));
    };
    if (std::ranges::all_of(item.variants, is_present)) continue;
    for (const std::string& variant : item.variants) {
      present.erase(item.Id(variant));
    }
  }
  const auto is_gone = [&](const auto& record) {
    return !present.contains(record.id);
  };
  std::erase_if(folder.earlier.cases, is_gone);
  std::erase_if(folder.earlier.traces, is_gone);
  return folder.writer.Retain(
      [&](const CaseId& id) { return present.contains(id); });
}

absl::Status Resume(const WorkList& work, RunFolder& folder) {
  const std::filesystem::path& path = folder.writer.folder();
  // It may have been stopped before it had described itself, or never started.
  const std::string claim = ReadFile(path / kRunFile).value_or("?");
  if (claim.empty() || claim == kBareClaim) {
    std::filesystem::remove(path / kRunFile);
  }
  if (!HoldsRun(path)) return absl::OkStatus();
  absl::StatusOr<Run> earlier = ReadRun(path);
  if (absl::IsNotFound(earlier.status())) {
    return absl::FailedPreconditionError(
        absl::StrCat("--resume: ", (path / kRunFile).string(),
                     " describes no run; choose another --out"));
  }
  ASSIGN_OR_RETURN(folder.earlier, std::move(earlier));
  ASSIGN_OR_RETURN(const std::string text, ReadText(path / kRunFile));
  ASSIGN_OR_RETURN(Json before, ParseJson(text));
  RETURN_IF_ERROR(CheckSame(before, folder.provenance));
  RETURN_IF_ERROR(DropBrokenPoints(work, folder));
  // The run keeps its first provenance. This may be another node.
  if (folder.earlier.cases.size() < folder.provenance["planned_cases"]) {
    Json sitting = Json::object();
    for (const char* key : {"date", "driver", "cpu", "ceilings"}) {
      if (folder.provenance.contains(key)) {
        sitting[key] = folder.provenance[key];
      }
    }
    if (!before["sittings"].is_array()) before["sittings"] = Json::array();
    before["sittings"].push_back(sitting);
    before["resumed"] = before["sittings"].size();
  }
  folder.provenance = std::move(before);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<RunFolder> OpenRunFolder(const Options& options,
                                        const WorkList& work, Json provenance) {
  ASSIGN_OR_RETURN(RunWriter writer, ClaimFolder(options));
  RunFolder folder = {std::move(writer), std::move(provenance)};
  if (!options.benchmark_out.empty()) {
    const absl::Status writable =
        WriteFile(UserPath(options.benchmark_out), "", WriteMode::kAppend);
    if (!writable.ok() && !options.resume) {
      std::filesystem::remove(folder.writer.folder() / kRunFile);  // The claim.
    }
    RETURN_IF_ERROR(writable);
  }
  if (options.resume) RETURN_IF_ERROR(Resume(work, folder));
  RETURN_IF_ERROR(folder.writer.Describe(folder.provenance, work.studies));
  return folder;
}

}  // namespace streamlab
