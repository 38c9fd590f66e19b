// The records that a run holds: its cases, its studies and its traces'
// summaries. docs/results.md gives their format on disk.

#ifndef STREAMLAB_COMMON_RESULTS_RECORDS_H_
#define STREAMLAB_COMMON_RESULTS_RECORDS_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/status.h"

namespace streamlab {

inline constexpr int kSchemaVersion = 1;

// A value on an axis. A whole number is always held as an integer.
using ParamValue = std::variant<int64_t, double, std::string>;
using Params = std::map<std::string, ParamValue>;
using Metrics = std::map<std::string, double>;

std::string ToString(const ParamValue& value);

// Spells a point as the command line does: "instances=4 processor=gpu".
std::string ToString(const Params& params);

// Whether `name` is a column of the CSV tables, and so can't be an axis.
bool IsReservedColumn(std::string_view name);

// One variant at one point of a study.
struct CaseId {
  // Returns "experiment/study/variant", which is what --filter matches.
  std::string Path() const;
  auto operator<=>(const CaseId&) const = default;

  std::string experiment;
  std::string study;
  std::string variant;
  Params params;
};

// Where and when one thread block of a kernel ran. Times count from the start
// of the case's first block.
struct Block {
  bool operator==(const Block&) const = default;

  int sm = 0;
  std::string kernel;
  double start_us = 0;
  double end_us = 0;
};

// The time on the card of one part of a job, in each sample.
struct PartSamples {
  bool operator==(const PartSamples&) const = default;

  std::vector<double> together_ms;
  std::vector<double> alone_ms;
};

// How a case ended. kObserved is for a demonstration, which says what happened
// and gets no speed-up.
enum class CaseStatus { kOk, kFailed, kSkipped, kObserved };

std::string_view ToString(CaseStatus status);

// The result of one variant at one point.
struct Case {
  std::optional<double> Metric(const std::string& name) const;
  // Returns that label, or "" if the case lacks it.
  std::string Label(const std::string& name) const;
  // Skips the case for want of memory or of a feature, and otherwise fails it.
  void End(const absl::Status& error);
  bool operator==(const Case&) const = default;

  CaseId id;
  std::string baseline;
  CaseStatus status = CaseStatus::kOk;
  std::string reason;
  std::vector<double> samples_ms;
  Metrics metrics;
  // A baseline's control: more samples of the same thing, taken as if they were
  // a variant's.
  std::vector<double> control_ms;
  // Facts that aren't numbers, such as processor=gpu and l2=warm.
  std::map<std::string, std::string> labels;
  // The thread blocks on a few SMs in one execution, if the study stamps them.
  std::vector<Block> blocks;
  // A quantity during one execution, as (ms, value), if the study plots one.
  std::vector<std::pair<double, double>> curve;
  // The samples of the floor. Of a point's cases that share a floor, only the
  // first has them.
  std::vector<double> floor_samples_ms;
  std::map<std::string, PartSamples> parts;
  // The latency of every request, in the order of arrival.
  std::vector<double> latencies_ms;
};

// How an axis or a metric is named for readers.
struct ColumnInfo {
  bool operator==(const ColumnInfo&) const = default;

  std::string label;
  // A metric in "ms", "bytes", "fraction" or "ratio" is scaled to suit its
  // size. Any other unit is printed as it is.
  std::string unit;
};

// How a study is shown. docs/presentation.md describes the fields.
struct Presentation {
  struct Figure {
    bool operator==(const Figure&) const = default;

    std::string x;           // An axis. By default, the one with most values.
    std::string y = "time";  // "time", "speedup", or the name of a metric.
  };

  // One panel of the figure, for a study whose points form no single sweep.
  struct Panel {
    bool operator==(const Panel&) const = default;

    std::string title;
    std::string x;
    std::string y = "time";
    std::string rows;   // A second axis, which makes it a heat map of `y`.
    std::string where;  // "axis=value ...", perhaps after a variant.
    // Another estimate of `y`, which makes it a scatter plot of the two.
    std::string against;
    // Metrics that divide up a case's time. Each gets a bar, in place of `y`.
    std::vector<std::string> parts;
    std::string beside;  // The id of a question whose answer also shows it.
  };

  // Cases for the headline table.
  struct Headline {
    bool operator==(const Headline&) const = default;

    std::string where;    // A selector.
    std::string job;      // What the cases do, in words. It may be empty.
    std::string against;  // The variant to compare with, if not the baseline.
  };

  // Sentences for the short answers at the top of the report, by question.
  using Answers = std::map<std::string, std::vector<std::string>>;

  bool operator==(const Presentation&) const = default;

  Figure figure;
  std::vector<Panel> panels;  // If there are any, they are the figure.
  // A second figure, of the cases' curves. `y` is named as a metric would be.
  std::vector<Panel> curves;
  Params centre;  // The value of each axis that a template or panel leaves out.
  std::vector<std::string> columns;  // Metrics and labels to add to the table.
  std::vector<std::string> finding;  // Templates, a sentence each.
  Answers answers;
  Answers pytorch_answers;  // What holds in PyTorch, which is said first.
  // The cases whose timelines explain the finding, as "variant axis=value ...".
  std::vector<std::string> timelines;
  // The cases whose thread blocks are drawn, named in the same way.
  std::vector<std::string> block_timelines;
  std::vector<Headline> headline;
  std::map<std::string, ColumnInfo> axis_info;
  std::map<std::string, ColumnInfo> metric_info;  // Also of labels.
  // The words for each variant, and for each text that an axis may have.
  std::map<std::string, std::string> variant_words;
  std::map<std::string, std::string> value_words;
};

// A study as a run declares it.
struct StudyInfo {
  bool operator==(const StudyInfo&) const = default;

  std::string experiment;
  std::string name;
  std::string question;
  std::vector<std::string> axes;
  Presentation presentation;
};

// One kernel or copy on the card. Times count from the start of the case's
// first.
struct Span {
  bool operator==(const Span&) const = default;

  int process = 0;  // Both are numbered from 0, in order of first use.
  int stream = 0;
  std::string kind;  // "kernel", "upload", "download", "copy" or "memset".
  double start_us = 0;
  double end_us = 0;
};

// What the separate tracing pass saw of one case.
struct TraceSummary {
  bool operator==(const TraceSummary&) const = default;

  CaseId id;
  Metrics metrics;
  // The first operations, if the study asks for this case's timeline.
  std::vector<Span> timeline;
};

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_RESULTS_RECORDS_H_
