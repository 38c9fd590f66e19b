// A study's question, figure and words, from EXPERIMENT/studies/STUDY.toml.

#ifndef STREAMLAB_COMMON_PRESENTATION_STUDY_FILES_H_
#define STREAMLAB_COMMON_PRESENTATION_STUDY_FILES_H_

#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "common/results/records.h"

namespace streamlab {

bool IsStudyFile(const std::filesystem::path& path);

// Whether it is a study's file or a file of questions.
bool IsPresentationFile(const std::filesystem::path& path);

// Those that ship with this program, and then those under experiments/ in the
// workspace of `bazel run`. Of two that disagree, the later is right.
std::vector<std::filesystem::path> FindPresentationFiles();

class StudyFiles {
 public:
  static StudyFiles Find();

  bool Has(const StudyInfo& study) const;

  // "experiment/study" for each file.
  std::set<std::string> Titles() const;

  // Replaces the study's presentation, all but its centre, with that of its
  // file, if it has one.
  absl::Status Apply(StudyInfo& study) const;

 private:
  std::map<std::pair<std::string, std::string>, std::filesystem::path> files_;
};

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_PRESENTATION_STUDY_FILES_H_
