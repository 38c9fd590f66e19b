// Published claims, and the rules that test them. papers/README.md describes
// the files.

#ifndef STREAMLAB_COMMON_PRESENTATION_PAPERS_H_
#define STREAMLAB_COMMON_PRESENTATION_PAPERS_H_

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "common/results/statistics.h"

namespace streamlab {

struct Claim {
  // Whether the rule accepts our value.
  bool Admits(double ours) const {
    return ours >= at_least.value_or(ours) && ours <= at_most.value_or(ours);
  }

  // Their value, or their range. Nothing if `theirs` gives only a direction.
  std::optional<Interval> Published() const;

  // What counts as their result: their range, or from four fifths to five
  // quarters of their value.
  std::optional<Interval> Band() const;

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
  bool stand_in = false;  // Whether our workload or method is not theirs.
  std::string changed;    // How it was changed after a result was known.
};

// A panel of the source's figure, with the cases that give our side of it.
struct PublishedSeries {
  struct Value {
    std::variant<double, std::string> at;  // A place on x, or a bar's name.
    std::optional<double> theirs;
    std::string value;  // These two are as in a claim. Both may be empty.
    std::string over;
    std::string line;  // Of all values of the series, or of none.
  };

  std::string title;
  std::string x;
  std::string y;
  std::string study;
  double scale = 1;  // From our unit to theirs.
  std::vector<Value> values;
};

// Our cases, drawn against time as the source draws its own.
struct PublishedTimeline {
  enum class Kind { kStreams, kBlocks, kCurve };

  std::string title;
  std::string study;
  std::vector<std::string> cases;  // Selectors.
  Kind kind = Kind::kStreams;
  std::string y;  // The metric that labels a curve.
};

struct Paper {
  // The selectors of the cases that it reads, by "experiment/study".
  std::map<std::string, std::vector<std::string>> Cases() const;

  std::string name;  // Of its file, and for --paper.
  std::string source;
  std::string card;
  std::string note;  // How our set-up differs, or how the figures were had.
  std::vector<Claim> claims;
  std::vector<PublishedSeries> series;
  std::vector<PublishedTimeline> timelines;
};

absl::StatusOr<Paper> ReadPaper(const std::filesystem::path& path);

// Those that ship with this program, by name.
absl::StatusOr<std::vector<Paper>> ShippedPapers();

// The one of those that --paper names, in any letter case. Its names are
// held against the recorded runs, so that a mistake is found before a run.
absl::StatusOr<Paper> FindPaper(std::string_view name);

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_PRESENTATION_PAPERS_H_
