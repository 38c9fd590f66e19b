// Finds the mistyped names in papers' and studies' files, with no experiment's
// program at hand. Otherwise a mistake would pass for a case that wasn't run.

#ifndef STREAMLAB_COMMON_PRESENTATION_KNOWN_NAMES_H_
#define STREAMLAB_COMMON_PRESENTATION_KNOWN_NAMES_H_

#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "common/presentation/papers.h"
#include "common/presentation/study_files.h"
#include "common/results/records.h"
#include "common/results/run.h"

namespace streamlab {

// What the runs show of one study.
struct StudyNames {
  bool is_recorded = false;
  Params centre;
  std::set<std::string> variants;
  std::set<std::string> metrics;                      // With the labels.
  std::map<std::string, std::set<std::string>> axes;  // With their values.
  std::vector<std::vector<CaseId>> runs;  // Those on the study's own axes.
};

// The names that studies are known to have. A name is right if a run, the
// study's file or its source in the workspace has it. Any other is a mistake if
// it is a slip for one of those. It is also a mistake if the study has both a
// recorded run and a source, since those two together have all of its names.
// Otherwise its cases just weren't run.
class KnownNames {
 public:
  // A recorded run has every case of the paper preset, peers included.
  void AddRecorded(const Run& run) { Add(run, /*is_recorded=*/true); }
  void AddOwn(const Run& run) { Add(run, /*is_recorded=*/false); }

  // Each returns the first mistake.
  absl::Status Check(const Paper& paper) const;
  absl::Status Check(const StudyInfo& study) const;

 private:
  void Add(const Run& run, bool is_recorded);
  absl::Status CheckTitle(const std::string& title) const;
  StudyNames NamesOf(const std::string& title) const;

  StudyFiles files_ = StudyFiles::Find();
  std::map<std::string, StudyNames> studies_;  // By "experiment/study".
};

// Returns the names in the recorded runs that ship with this program.
absl::StatusOr<KnownNames> ReadRecordedNames();

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_PRESENTATION_KNOWN_NAMES_H_
