#include "common/base/data_files.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <set>
#include <string_view>
#include <system_error>
#include <vector>

#include "common/base/files.h"

namespace streamlab {
namespace {

namespace fs = std::filesystem;

constexpr char kSharedRoot[] = "STREAMLAB_DATA_FILES";

fs::path DataRoot() {
  for (const char* variable : {kSharedRoot, "TEST_SRCDIR"}) {
    if (const char* root = std::getenv(variable)) return root;
  }
  const fs::path program = ThisProgram();
  const fs::path runfiles = program.string() + ".runfiles";
  return Exists(runfiles) ? runfiles : program.parent_path() / "files";
}

}  // namespace

fs::path ThisProgram() { return fs::read_symlink("/proc/self/exe"); }

std::vector<fs::path> FindDataFiles(std::string_view suffix) {
  std::vector<fs::path> found;
  std::set<fs::path> seen;
  std::error_code ignored;
  for (const fs::directory_entry& entry :
       fs::recursive_directory_iterator(DataRoot(), ignored)) {
    // Bazel lays another workspace's files out twice.
    if (entry.path().native().ends_with(suffix) &&
        seen.insert(fs::canonical(entry, ignored)).second) {
      found.push_back(entry.path());
    }
  }
  std::ranges::sort(found);
  return found;
}

void ShareDataFilesWithChildren() {
  setenv(kSharedRoot, DataRoot().c_str(), /*overwrite=*/1);
}

std::vector<fs::path> RecordedRuns() {
  std::set<fs::path> runs;
  for (const fs::path& file : FindDataFiles("/run.json")) {
    // It may be one of the parts of a run.
    for (const fs::path& run :
         {file.parent_path(), file.parent_path().parent_path()}) {
      if (run.parent_path().native().ends_with("/analysis/results")) {
        runs.insert(run);
      }
    }
  }
  return {runs.begin(), runs.end()};
}

}  // namespace streamlab
