// Joins a run that lies in several folders, such as its shards, experiments
// that were measured apart, or points that were measured again.

#ifndef STREAMLAB_COMMON_RESULTS_FOLDERS_H_
#define STREAMLAB_COMMON_RESULTS_FOLDERS_H_

#include <filesystem>
#include <vector>

#include "common/results/run.h"

namespace streamlab {

// The fact that says how many of a folder's cases were replaced, if any were.
inline constexpr char kReplacedCases[] = "replaced_cases";

// A folder that holds all or part of a run.
struct Folder {
  bool operator==(const Folder&) const = default;

  std::filesystem::path path;
  // The folder of runs in which FoldersOf found it, if it did.
  std::filesystem::path parent;
  // For a replacement, the run or the folder of runs whose points it replaces.
  std::filesystem::path replaces;
};

// Returns the folders directly under `path` that hold a run, by name. If there
// are none, or `path` holds a run itself, it returns `path` in their place.
// Then come the replacements, which are the runs at any depth in a folder
// "replacements" of any of those folders or of `path`.
std::vector<Folder> FoldersOf(const std::filesystem::path& path);

// What one folder holds of a run.
struct RunInFolder {
  Run run;
  Folder folder;
};

// Joins the folders that are shards of one job or share a parent, if they are
// from the same card and preset and have no case in common. A shard joins only
// folders of its own build and seed, and a copy of a folder is left out. A
// joined run has its first folder's provenance. The shards that it lacks are
// named in the fact "incomplete", and in a warning.
//
// A replacement joins the first run that it is meant for and that has its card
// and preset, whatever their builds. That run loses all its cases at the
// replacement's points, since a variant compares only with the baseline that
// was timed beside it. Each folder counts its losses in kReplacedCases.
std::vector<Run> JoinFolders(std::vector<RunInFolder> folders);

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_RESULTS_FOLDERS_H_
