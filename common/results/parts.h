// A run may lie in several folders: its shards, or experiments measured apart.

#ifndef STREAMLAB_COMMON_RESULTS_PARTS_H_
#define STREAMLAB_COMMON_RESULTS_PARTS_H_

#include <filesystem>
#include <vector>

#include "common/results/run.h"

namespace streamlab {

// The runs directly under a folder that holds none itself. Otherwise, `path`.
std::vector<std::filesystem::path> PartsOf(const std::filesystem::path& path);

struct RunPart {
  Run run;
  std::filesystem::path whole;  // The folder that PartsOf found it in, if any.
};

// Joins the parts that are shards of one job or share a `whole`, if they are
// from the same card and preset and have no case in common. A shard joins only
// parts of its own build and seed, and a copy of a part is left out. A joined
// run has its first part's provenance. The shards that it lacks are named in
// the fact "incomplete", and in a warning.
std::vector<Run> JoinParts(std::vector<RunPart> parts);

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_RESULTS_PARTS_H_
