// Joins a run that lies in several folders, such as its shards or experiments
// that were measured apart.

#ifndef STREAMLAB_COMMON_RESULTS_FOLDERS_H_
#define STREAMLAB_COMMON_RESULTS_FOLDERS_H_

#include <filesystem>
#include <vector>

#include "common/results/run.h"

namespace streamlab {

// Returns the folders directly under `path` that hold a run. If there are none,
// or `path` holds a run itself, it returns only `path`.
std::vector<std::filesystem::path> FoldersOf(const std::filesystem::path& path);

// What one folder holds of a run.
struct RunInFolder {
  Run run;
  std::filesystem::path parent;  // Where FoldersOf found it, if it did.
};

// Joins the folders that are shards of one job or share a parent, if they are
// from the same card and preset and have no case in common. A shard joins only
// folders of its own build and seed, and a copy of a folder is left out. A
// joined run has its first folder's provenance. The shards that it lacks are
// named in the fact "incomplete", and in a warning.
std::vector<Run> JoinFolders(std::vector<RunInFolder> folders);

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_RESULTS_FOLDERS_H_
