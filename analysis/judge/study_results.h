// The cases of one or more runs, grouped by study and judged.

#ifndef STREAMLAB_ANALYSIS_JUDGE_STUDY_RESULTS_H_
#define STREAMLAB_ANALYSIS_JUDGE_STUDY_RESULTS_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "analysis/input/source.h"
#include "analysis/judge/limit.h"
#include "common/results/drift.h"
#include "common/results/records.h"
#include "common/results/run.h"
#include "common/results/statistics.h"

namespace streamlab::analysis {

// Otherwise the overloads of this namespace would hide those for parameters.
using ::streamlab::ToString;

inline constexpr size_t kMaxAxes = 32;

// Follows a ratio whose sides were timed apart.
inline constexpr char kNotInterleaved[] = " (not interleaved)";

// One case. It has estimates only if its status is ok, and it is not
// overloaded.
struct Row {
  const CaseId& id() const { return result->id; }
  bool IsBaseline() const { return result->baseline == id().variant; }

  // A metric of the case, or else of its trace. Failed and skipped cases have
  // none, and none is given that is void.
  std::optional<double> Metric(const std::string& name) const;

  // Whether that quantity would rest on an overloaded case.
  bool IsVoid(const std::string& quantity) const;

  // From the metrics NAME_low and NAME_high, if it has both.
  std::optional<Interval> MetricInterval(const std::string& name) const;

  // "" if the case has no such label.
  std::string Label(const std::string& name) const;

  // The cost of one launch where the case ran, or 0 if it wasn't measured.
  double LaunchMs() const;

  // The median over the floor.
  std::optional<double> FloorRatio() const;

  const Source* source = nullptr;
  const Case* result = nullptr;
  const TraceSummary* trace = nullptr;  // May be null.
  std::optional<Estimate> median;
  std::optional<Estimate> speedup;  // Exactly 1 for a baseline.
  std::optional<Estimate> control;  // A baseline's speed-up over itself.
  Limit limit = Limit::kUnknown;
  // Set if it wasn't interleaved with its baseline. `speedup` allows for it.
  std::optional<Drift> drift;
  bool overloaded = false;
  bool baseline_overloaded = false;
};

using Rows = std::vector<const Row*>;

struct AxisValues {
  bool Varies() const { return values.size() > 1 || !everywhere; }

  std::string name;
  std::string title;               // "size (MiB)".
  std::vector<ParamValue> values;  // Numbers rising, then texts as first seen.
  bool numeric = true;
  bool everywhere = true;  // Whether every case has a value on it.
};

struct StudyResults {
  // A run that has cases of this study, and how that run declares it.
  struct InRun {
    const Source* source;
    StudyInfo info;
  };

  // "experiment/study".
  std::string Title() const;

  // What the names of its files start with.
  std::string Stem() const;

  // The source's name, or "" if the study has no other to tell it from.
  std::string DeviceOf(const Source& source) const;

  // The values of `params` on the axes that vary: "chunks=16".
  std::string Point(const Params& params) const;

  // " at chunks=16", or "" if no axis varies.
  std::string AtPoint(const Params& params) const;

  // The values of `params` on the axes that vary, less those at the study's
  // centre.
  std::string OffCentre(Params params) const;

  // This study as if it had only `kept`, which are among its rows.
  StudyResults With(absl::Span<const Row* const> kept) const;

  StudyInfo info;  // From the first run that declares it.
  std::vector<InRun> parts;
  std::vector<AxisValues> axes;
  std::vector<std::string> variants;  // Baselines first.
  std::vector<Row> rows;              // By point, then variant, then source.
};

// Those that have any of the studies, in order.
std::vector<const Source*> SourcesOf(absl::Span<const StudyResults> studies);

// The result points into `sources`, which must outlive it.
absl::StatusOr<std::vector<StudyResults>> Analyse(
    absl::Span<const Source> sources);

// The same, once each study's own file, where there is one, has replaced the
// words that its run stored.
absl::StatusOr<std::vector<StudyResults>> AnalyseInCurrentWords(
    std::vector<Source>& sources);

}  // namespace streamlab::analysis

#endif  // STREAMLAB_ANALYSIS_JUDGE_STUDY_RESULTS_H_
