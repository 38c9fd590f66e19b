#include "common/results/folders.h"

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
constexpr const char* kBuildAndSeed[] = {"build_id", "seed", "flags.seed"};

// What the shards of one job share. It is empty for a run that is no shard.
Facts JobOf(const Run& run) {
  Facts job;
  if (run.Fact("shards").empty()) return job;
  for (const auto& [key, value] : run.provenance) {
    if (key.starts_with("flags.") || key == "build_id" || key == "seed" ||
        key == "shards") {
      job.emplace(key, value);
    }
  }
  return job;
}

Facts WithoutBuildAndSeed(Facts job) {
  for (const char* key : kBuildAndSeed) job.erase(key);
  return job;
}

// Whether every case of `copy` is also in `original`, sample for sample.
bool IsCopy(const Run& copy, const Run& original) {
  return copy.Fact("card") == original.Fact("card") && !copy.cases.empty() &&
         copy.cases.size() <= original.cases.size() &&
         std::equal(copy.cases.begin(), copy.cases.end(),
                    original.cases.begin());
}

// Leaves one of each set of copies, the one that had got furthest.
void DropCopies(std::vector<RunInFolder>& folders) {
  std::multimap<std::pair<Facts, std::string>, size_t> kept;
  for (RunInFolder& folder : std::exchange(folders, {})) {
    const Facts job = JobOf(folder.run);
    const std::pair key = {
        job, job.empty() ? folder.parent.string() : folder.run.Fact("shard")};
    const auto [first, last] = kept.equal_range(key);
    const auto same = std::find_if(first, last, [&](const auto& entry) {
      const Run& other = folders[entry.second].run;
      return IsCopy(folder.run, other) || IsCopy(other, folder.run);
    });
    if (same == last) {
      if (!key.second.empty()) kept.emplace(key, folders.size());
      folders.push_back(std::move(folder));
      continue;
    }
    Run& run = folders[same->second].run;
    if (folder.run.cases.size() > run.cases.size()) run = std::move(folder.run);
    run.warnings.push_back((job.empty() ? "a folder" : "shard " + key.second) +
                           " is there twice, and the copy is left out");
  }
}

bool BelongTogether(const RunInFolder& a, const RunInFolder& b) {
  const bool related = (!a.parent.empty() && a.parent == b.parent) ||
                       (!JobOf(a.run).empty() && JobOf(a.run) == JobOf(b.run));
  const auto same = [&](const char* key) {
    return a.run.Fact(key) == b.run.Fact(key);
  };
  if (!related || !same("card") || !same("driver") || !same("preset")) {
    return false;
  }
  const bool any_shard = !JobOf(a.run).empty() || !JobOf(b.run).empty();
  if (any_shard && !std::ranges::all_of(kBuildAndSeed, same)) return false;
  // Many shards join one run, so its cases aren't listed again for each.
  std::set<CaseId> ids;
  if (a.run.folders.empty()) {
    for (const Case& result : a.run.cases) ids.insert(result.id);
  }
  return std::ranges::none_of(b.run.cases, [&](const Case& result) {
    return ids.contains(result.id) || a.run.folder_of.contains(result.id);
  });
}

void ListFolder(const Run& folder, Run& run) {
  for (const Case& result : folder.cases) {
    run.folder_of[result.id] = run.folders.size();
  }
  run.folders.push_back(folder.provenance);
}

void MergeInto(Run folder, Run& run) {
  if (run.folders.empty()) ListFolder(run, run);
  ListFolder(folder, run);
  // A folder may declare a study that it has no case of, and differently.
  for (Run* either : {&run, &folder}) {
    std::erase_if(either->studies, [&](const StudyInfo& study) {
      return std::ranges::none_of(either->cases, [&](const Case& result) {
        return result.id.experiment == study.experiment &&
               result.id.study == study.name;
      });
    });
  }
  for (StudyInfo& study : folder.studies) {
    if (std::ranges::count(run.studies, study) == 0) {
      run.studies.push_back(std::move(study));
    }
  }
  std::ranges::move(folder.cases, std::back_inserter(run.cases));
  std::ranges::move(folder.traces, std::back_inserter(run.traces));
  std::ranges::move(folder.repeats, std::back_inserter(run.repeats));
  std::ranges::move(folder.warnings, std::back_inserter(run.warnings));
}

std::string NameShards(const std::vector<int>& numbers, int shards) {
  return absl::StrCat(
      numbers.size() == 1 ? "shard " : "shards ",
      absl::StrJoin(absl::MakeSpan(numbers).subspan(0, kMaxNamed), ", "),
      numbers.size() > kMaxNamed ? " and more" : "", " of ", shards,
      numbers.size() == 1 ? " is" : " are");
}

// What the job lacks, or "". `given` also has the shards of other builds and
// seeds.
std::string DescribeGaps(const Facts& job, const std::set<std::string>& present,
                         const std::set<std::string>& given) {
  int shards = 0;
  if (!absl::SimpleAtoi(job.at("shards"), &shards)) return "";
  std::vector<int> missing;
  std::vector<int> apart;
  for (int shard = 1; shard <= std::min(shards, kMaxShards); ++shard) {
    if (present.contains(absl::StrCat(shard))) continue;
    (given.contains(absl::StrCat(shard)) ? apart : missing).push_back(shard);
  }
  std::vector<std::string> gaps;
  if (!missing.empty()) {
    gaps.push_back(NameShards(missing, shards) + " missing");
  }
  if (!apart.empty()) {
    gaps.push_back(NameShards(apart, shards) +
                   " of another build or seed, and kept apart");
  }
  return absl::StrJoin(gaps, "; ");
}

}  // namespace

std::vector<fs::path> FoldersOf(const fs::path& path) {
  std::vector<fs::path> folders;
  std::error_code ignored;
  if (!HoldsRun(path)) {
    for (const fs::path& entry : fs::directory_iterator(path, ignored)) {
      if (HoldsRun(entry) && !entry.filename().native().starts_with('.')) {
        folders.push_back(entry);
      }
    }
  }
  if (folders.empty()) return {path};
  std::ranges::sort(folders);
  return folders;
}

std::vector<Run> JoinFolders(std::vector<RunInFolder> folders) {
  DropCopies(folders);
  std::map<Facts, std::set<std::string>> shards;  // By job.
  std::map<Facts, std::set<std::string>> given;   // Of any build and seed.
  for (const RunInFolder& folder : folders) {
    shards[JobOf(folder.run)].insert(folder.run.Fact("shard"));
    given[WithoutBuildAndSeed(JobOf(folder.run))].insert(
        folder.run.Fact("shard"));
  }
  std::vector<RunInFolder> joined;
  for (RunInFolder& folder : folders) {
    // Only the first shard of each job finds it.
    const auto job = shards.extract(JobOf(folder.run));
    const auto same_run =
        std::ranges::find_if(joined, [&](const RunInFolder& other) {
          return BelongTogether(other, folder);
        });
    Run* run = nullptr;
    if (same_run == joined.end()) {
      run = &joined.emplace_back(std::move(folder)).run;
    } else {
      run = &same_run->run;
      MergeInto(std::move(folder.run), *run);
    }
    if (job.empty() || job.key().empty()) continue;
    if (const std::string gap = DescribeGaps(
            job.key(), job.mapped(), given[WithoutBuildAndSeed(job.key())]);
        !gap.empty()) {
      run->provenance["incomplete"] = gap;
      run->warnings.push_back(gap);
    }
  }
  std::vector<Run> runs;
  runs.reserve(joined.size());
  for (RunInFolder& folder : joined) runs.push_back(std::move(folder.run));
  return runs;
}

}  // namespace streamlab
