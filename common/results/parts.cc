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
void DropCopies(std::vector<RunPart>& parts) {
  std::multimap<std::pair<Facts, std::string>, size_t> kept;
  for (RunPart& part : std::exchange(parts, {})) {
    const Facts job = JobOf(part.run);
    const std::pair key = {
        job, job.empty() ? part.whole.string() : part.run.Fact("shard")};
    const auto [first, last] = kept.equal_range(key);
    const auto same = std::find_if(first, last, [&](const auto& entry) {
      const Run& other = parts[entry.second].run;
      return IsCopy(part.run, other) || IsCopy(other, part.run);
    });
    if (same == last) {
      if (!key.second.empty()) kept.emplace(key, parts.size());
      parts.push_back(std::move(part));
      continue;
    }
    Run& run = parts[same->second].run;
    if (part.run.cases.size() > run.cases.size()) run = std::move(part.run);
    run.warnings.push_back((job.empty() ? "a part" : "shard " + key.second) +
                           " is there twice, and the copy is left out");
  }
}

bool BelongTogether(const RunPart& a, const RunPart& b) {
  const bool related = (!a.whole.empty() && a.whole == b.whole) ||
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

void MergeInto(Run part, Run& run) {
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
  std::ranges::move(part.repeats, std::back_inserter(run.repeats));
  std::ranges::move(part.warnings, std::back_inserter(run.warnings));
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

std::vector<Run> JoinParts(std::vector<RunPart> parts) {
  DropCopies(parts);
  std::map<Facts, std::set<std::string>> shards;  // By job.
  std::map<Facts, std::set<std::string>> given;   // Of any build and seed.
  for (const RunPart& part : parts) {
    shards[JobOf(part.run)].insert(part.run.Fact("shard"));
    given[WithoutBuildAndSeed(JobOf(part.run))].insert(part.run.Fact("shard"));
  }
  std::vector<RunPart> joined;
  for (RunPart& part : parts) {
    // Only the first shard of each job finds it.
    const auto job = shards.extract(JobOf(part.run));
    const auto whole = std::ranges::find_if(joined, [&](const RunPart& other) {
      return BelongTogether(other, part);
    });
    Run* run = nullptr;
    if (whole == joined.end()) {
      run = &joined.emplace_back(std::move(part)).run;
    } else {
      run = &whole->run;
      MergeInto(std::move(part.run), *run);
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
  for (RunPart& part : joined) runs.push_back(std::move(part.run));
  return runs;
}

}  // namespace streamlab
