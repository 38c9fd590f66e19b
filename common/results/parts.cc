#include "common/results/parts.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace streamlab {
namespace {

namespace fs = std::filesystem;

constexpr int kMaxShards = 99999;
constexpr size_t kMaxNamed = 50;

// What the shards of one job share. It is empty for a run that is no shard.
Facts JobOf(const Run& run) {
  Facts job;
  if (run.Fact("shards").empty()) return job;
  for (const auto& [key, value] : run.provenance) {
    if (key.starts_with("flags.") || key == "build_id" || key == "shards") {
      job.emplace(key, value);
    }
  }
  return job;
}

bool BelongTogether(const Part& a, const Part& b) {
  const bool related = (!a.whole.empty() && a.whole == b.whole) ||
                       (!JobOf(a.run).empty() && JobOf(a.run) == JobOf(b.run));
  const auto same = [&](const char* key) {
    return a.run.Fact(key) == b.run.Fact(key);
  };
  if (!related || !same("card") || !same("driver") || !same("preset")) {
    return false;
  }
  // Many shards join one run, so its cases aren't listed again for each.
  std::set<CaseId> ids;
  if (a.run.parts.empty()) {
    for (const Case& result : a.run.cases) ids.insert(result.id);
  }
  return std::ranges::none_of(b.run.cases, [&](const Case& result) {
    return ids.contains(result.id) || a.run.part_of.contains(result.id);
  });
}

void ListPart(const Run& part, Run& run) {
  for (const Case& result : part.cases) {
    run.part_of[result.id] = run.parts.size();
  }
  run.parts.push_back(part.provenance);
}

void Absorb(Run part, Run& run) {
  if (run.parts.empty()) ListPart(run, run);
  ListPart(part, run);
  // A part may declare a study that it has no case of, and differently.
  for (Run* either : {&run, &part}) {
    std::erase_if(either->studies, [&](const StudyInfo& study) {
      return std::ranges::none_of(either->cases, [&](const Case& result) {
        return result.id.experiment == study.experiment &&
               result.id.study == study.name;
      });
    });
  }
  for (StudyInfo& study : part.studies) {
    if (std::ranges::count(run.studies, study) == 0) {
      run.studies.push_back(std::move(study));
    }
  }
  std::ranges::move(part.cases, std::back_inserter(run.cases));
  std::ranges::move(part.traces, std::back_inserter(run.traces));
  std::ranges::move(part.warnings, std::back_inserter(run.warnings));
}

// "" if none is missing.
std::string MissingShards(const Facts& job,
                          const std::set<std::string>& present) {
  int shards = 0;
  if (!absl::SimpleAtoi(job.at("shards"), &shards)) return "";
  std::vector<int> missing;
  for (int shard = 1; shard <= std::min(shards, kMaxShards); ++shard) {
    if (!present.contains(absl::StrCat(shard))) missing.push_back(shard);
  }
  if (missing.empty()) return "";
  return absl::StrCat(
      missing.size() == 1 ? "shard " : "shards ",
      absl::StrJoin(absl::MakeSpan(missing).subspan(0, kMaxNamed), ", "),
      missing.size() > kMaxNamed ? " and more" : "", " of ", shards,
      missing.size() == 1 ? " is missing" : " are missing");
}

}  // namespace

std::vector<fs::path> PartsOf(const fs::path& path) {
  std::vector<fs::path> parts;
  std::error_code ignored;
  if (!HoldsRun(path)) {
    for (const fs::path& entry : fs::directory_iterator(path, ignored)) {
      if (HoldsRun(entry) && !entry.filename().native().starts_with('.')) {
        parts.push_back(entry);
      }
    }
  }
  if (parts.empty()) return {path};
  std::ranges::sort(parts);
  return parts;
}

std::vector<Run> JoinParts(std::vector<Part> parts) {
  std::map<Facts, std::set<std::string>> shards;  // By job.
  for (const Part& part : parts) {
    shards[JobOf(part.run)].insert(part.run.Fact("shard"));
  }
  std::vector<Part> joined;
  for (Part& part : parts) {
    // Only the first shard of each job finds it.
    const auto job = shards.extract(JobOf(part.run));
    const auto whole = std::ranges::find_if(
        joined, [&](const Part& other) { return BelongTogether(other, part); });
    Run* run = nullptr;
    if (whole == joined.end()) {
      run = &joined.emplace_back(std::move(part)).run;
    } else {
      run = &whole->run;
      Absorb(std::move(part.run), *run);
    }
    if (job.empty() || job.key().empty()) continue;
    if (const std::string gap = MissingShards(job.key(), job.mapped());
        !gap.empty()) {
      run->provenance["incomplete"] = gap;
      run->warnings.push_back(gap);
    }
  }
  std::vector<Run> runs;
  runs.reserve(joined.size());
  for (Part& part : joined) runs.push_back(std::move(part.run));
  return runs;
}

}  // namespace streamlab
