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
constexpr char kReplacementsFolder[] = "replacements";

// Returns `path` if it holds a run, or else its folders that do, by name.
std::vector<fs::path> RunsIn(const fs::path& path) {
  if (HoldsRun(path)) return {path};
  std::vector<fs::path> runs;
  std::error_code ignored;
  for (const fs::path& entry : fs::directory_iterator(path, ignored)) {
    if (HoldsRun(entry) && !entry.filename().native().starts_with('.')) {
      runs.push_back(entry);
    }
  }
  std::ranges::sort(runs);
  return runs;
}

// Returns the runs at any depth in the replacements of `path`, by their paths.
std::vector<fs::path> ReplacementsOf(const fs::path& path) {
  std::vector<fs::path> runs;
  std::error_code ignored;
  for (const fs::path& entry : fs::recursive_directory_iterator(
           path / kReplacementsFolder,
           fs::directory_options::follow_directory_symlink |
               fs::directory_options::skip_permission_denied,
           ignored)) {
    if (entry.filename() == kRunFile) runs.push_back(entry.parent_path());
  }
  std::ranges::sort(runs);
  return runs;
}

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
    const std::pair key = {job, job.empty() ? folder.folder.parent.string()
                                            : folder.run.Fact("shard")};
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

// A run, with the first of its folders.
struct JoinedRun : RunInFolder {
  std::set<fs::path> paths;  // Those of all its folders, and their parents.
};

bool BelongTogether(const JoinedRun& a, const RunInFolder& b) {
  const auto same = [&](const char* key) {
    return a.run.Fact(key) == b.run.Fact(key);
  };
  if (!same("card") || !same("driver") || !same("preset")) return false;
  if (!b.folder.replaces.empty()) return a.paths.contains(b.folder.replaces);
  const fs::path& parent = a.folder.parent;
  const bool related = (!parent.empty() && parent == b.folder.parent) ||
                       (!JobOf(a.run).empty() && JobOf(a.run) == JobOf(b.run));
  if (!related) return false;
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

// Removes what `run` has at the points of `replacement`, and warns of variants
// that it thereby loses. The run's folders must have been listed.
void RemovePoints(const RunInFolder& replacement, Run& run) {
  const auto point_of = [](CaseId id) {
    id.variant.clear();
    return id;
  };
  std::set<CaseId> measured;
  std::set<CaseId> points;
  for (const Case& result : replacement.run.cases) {
    measured.insert(result.id);
    points.insert(point_of(result.id));
  }
  const auto is_replaced = [&](const auto& record) {
    return points.contains(point_of(record.id));
  };
  std::set<std::string> lost;
  for (const Case& result : run.cases) {
    if (!is_replaced(result)) continue;
    if (!measured.contains(result.id)) lost.insert(result.id.Path());
    std::string& fact =
        run.folders[run.folder_of.at(result.id)][kReplacedCases];
    int count = 0;
    fact = absl::StrCat(absl::SimpleAtoi(fact, &count) ? count + 1 : 1);
  }
  if (!lost.empty()) {
    run.warnings.push_back(absl::StrCat(
        replacement.folder.path.filename().string(),
        " replaces whole points, and so leaves out what it didn't measure "
        "there: ",
        absl::StrJoin(lost, ", ")));
  }
  std::erase_if(run.folder_of, [&](const auto& entry) {
    return points.contains(point_of(entry.first));
  });
  std::erase_if(run.cases, is_replaced);
  std::erase_if(run.repeats, is_replaced);
  std::erase_if(run.traces, is_replaced);
}

void MergeInto(RunInFolder part, Run& run) {
  Run& folder = part.run;
  if (run.folders.empty()) ListFolder(run, run);
  if (!part.folder.replaces.empty()) RemovePoints(part, run);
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

std::vector<Folder> FoldersOf(const fs::path& path) {
  std::vector<fs::path> runs = RunsIn(path);
  std::erase(runs, path / kReplacementsFolder);
  const bool has_parts = !runs.empty() && runs[0] != path;
  std::vector<Folder> folders;
  folders.reserve(runs.size());
  for (const fs::path& run : runs) {
    folders.push_back({run, has_parts ? path : ""});
  }
  if (runs.empty() || has_parts) runs.push_back(path);
  for (const fs::path& replaced : runs) {
    for (const fs::path& run : ReplacementsOf(replaced)) {
      folders.push_back({.path = run, .replaces = replaced});
    }
  }
  if (folders.empty()) folders.push_back({path});
  return folders;
}

std::vector<Run> JoinFolders(std::vector<RunInFolder> folders) {
  std::ranges::stable_partition(folders, [](const RunInFolder& folder) {
    return folder.folder.replaces.empty();
  });
  DropCopies(folders);
  std::map<Facts, std::set<std::string>> shards;  // By job.
  std::map<Facts, std::set<std::string>> given;   // Of any build and seed.
  for (const RunInFolder& folder : folders) {
    shards[JobOf(folder.run)].insert(folder.run.Fact("shard"));
    given[WithoutBuildAndSeed(JobOf(folder.run))].insert(
        folder.run.Fact("shard"));
  }
  std::vector<JoinedRun> joined;
  for (RunInFolder& folder : folders) {
    // Only the first shard of each job finds it.
    const auto job = shards.extract(JobOf(folder.run));
    const Folder place = folder.folder;
    auto same_run = std::ranges::find_if(joined, [&](const JoinedRun& other) {
      return BelongTogether(other, folder);
    });
    if (same_run != joined.end()) {
      MergeInto(std::move(folder), same_run->run);
    } else {
      same_run = joined.insert(joined.end(), {std::move(folder)});
      if (!place.replaces.empty()) {
        same_run->run.warnings.push_back(
            place.path.filename().string() +
            " replaces nothing, since no run around it has its card, driver "
            "and preset");
      }
    }
    same_run->paths.insert({place.path, place.parent});
    Run& run = same_run->run;
    if (job.empty() || job.key().empty()) continue;
    if (const std::string gap = DescribeGaps(
            job.key(), job.mapped(), given[WithoutBuildAndSeed(job.key())]);
        !gap.empty()) {
      run.provenance["incomplete"] = gap;
      run.warnings.push_back(gap);
    }
  }
  std::vector<Run> runs;
  runs.reserve(joined.size());
  for (JoinedRun& one : joined) runs.push_back(std::move(one.run));
  return runs;
}

}  // namespace streamlab
