// Published claims, and the rules that test them. papers/README.md describes
// the files.

#ifndef STREAMLAB_COMMON_PRESENTATION_PAPERS_H_
#define STREAMLAB_COMMON_PRESENTATION_PAPERS_H_

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace streamlab {

struct Claim {
  // Whether the rule accepts our value.
  bool Admits(double ours) const {
    return ours >= at_least.value_or(ours) && ours <= at_most.value_or(ours);
  }

  std::string figure;  // Where the source makes it.
  std::string text;    // What the value is.
  std::string theirs;
  std::string study;  // "experiment/study".
  // Ours is `value`, divided by `over` unless that is empty. Each is a
  // placeholder, as in "speedup streams batch=1".
  std::string value;
  std::string over;
  std::optional<double> at_least;
  std::optional<double> at_most;
};

struct Paper {
  // The selectors of the cases that its claims read, by "experiment/study".
  std::map<std::string, std::vector<std::string>> Cases() const;

  std::string name;  // Of its file, and for --paper.
  std::string source;
  std::string card;
  std::string note;  // How our set-up differs, or how the figures were had.
  std::vector<Claim> claims;
};

absl::StatusOr<Paper> ReadPaper(const std::filesystem::path& path);

// Those that ship with this program, by name.
absl::StatusOr<std::vector<Paper>> ShippedPapers();

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_PRESENTATION_PAPERS_H_
