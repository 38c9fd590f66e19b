// Groups the cases of one or more runs by study, and judges them. The report's
// tables and the terminal's are both made from these rows.

#ifndef STREAMLAB_ANALYSIS_JUDGE_STUDY_RESULTS_H_
#define STREAMLAB_ANALYSIS_JUDGE_STUDY_RESULTS_H_

#include <map>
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

// One judged case. It has estimates only if its status is ok and it is not
// overloaded.
struct Row {
  const CaseId& id() const { return result->id; }
  bool IsBaseline() const { return result->baseline == id().variant; }

  // Returns a metric of the case, or else of its trace. Failed and skipped
  // cases have none, and a void one is never returned.
  std::optional<double> Metric(const std::string& name) const;

  // Whether that quantity would rest on an overloaded case.
  bool IsVoid(const std::string& quantity) const;

  // Returns the interval that the metrics NAME_low and NAME_high give, if it
  // has both.
  std::optional<Interval> MetricInterval(const std::string& name) const;

  // Returns that label, or "" if the case lacks it.
  std::string Label(const std::string& name) const;

  // Returns "PyTorch", "Python" or "C++", whichever issued the case's work. It
  // is "" for a case that didn't run, or that was imported.
  std::string Language() const;

  // Returns the cost of one launch where the case ran, or 0 if it wasn't
  // measured.
  double LaunchMs() const;

  // Returns the median over the floor.
  std::optional<double> FloorRatio() const;

  const Source* source = nullptr;
  const Case* result = nullptr;
  const TraceSummary* trace = nullptr;  // May be null.
  std::optional<Estimate> median;
  std::optional<Estimate> speedup;  // Exactly 1 for a baseline.
  std::optional<Estimate> control;  // A baseline's speed-up over itself.
  diagnosis::Cause limit = diagnosis::Cause::kUnknown;
  // The drift that `speedup` allows for, if the case and its baseline weren't
  // interleaved.
  std::optional<Drift> drift;
  std::string timed_apart;  // Why they weren't, if the run says.
  bool overloaded = false;
  bool baseline_overloaded = false;
};

using Rows = std::vector<const Row*>;

// One axis of a study, with the values that its cases have.
struct AxisValues {
  bool Varies() const { return values.size() > 1 || !everywhere; }

  std::string name;
  std::string title;               // "size (MiB)".
  std::vector<ParamValue> values;  // Numbers rising, then texts as first seen.
  bool numeric = true;
  bool everywhere = true;  // Whether every case has a value on it.
};

// One study's rows, from every run that has it.
struct StudyResults {
  // A run that has cases of this study, and how that run declares it.
  struct InRun {
    const Source* source;
    StudyInfo info;
  };

  // Returns "experiment/study".
  std::string Title() const;

  // Returns what the names of its files start with.
  std::string Stem() const;

  // Returns the source's name, or "" if the study has no other to tell it from.
  std::string DeviceOf(const Source& source) const;

  // Spells `params` on the axes that vary, as in "chunks=16".
  std::string Point(const Params& params) const;

  // Returns " at chunks=16", or "" if no axis varies.
  std::string AtPoint(const Params& params) const;

  // Returns `params` on the axes that vary.
  Params Varying(Params params) const;

  // Returns `params` on the axes that vary, less those at the study's centre.
  Params OffCentre(Params params) const;

  // Returns this study as if it had only `kept`, which are among its rows.
  StudyResults With(absl::Span<const Row* const> kept) const;

  StudyInfo info;  // From the first run that declares it.
  std::vector<InRun> runs;
  std::vector<AxisValues> axes;
  std::vector<std::string> variants;  // Baselines first.
  // The language of each variant that ran. A subset keeps the whole study's.
  std::map<std::string, std::string> languages;
  std::vector<Row> rows;  // By point, then variant, then source.
};

// Returns the sources that have any of the studies, in order.
std::vector<const Source*> SourcesOf(absl::Span<const StudyResults> studies);

// Judges every case, and groups the rows by study. The result points into
// `sources`, which must outlive it.
absl::StatusOr<std::vector<StudyResults>> Analyse(
    absl::Span<const Source> sources);

// Does the same, once each study's own file, where there is one, has replaced
// the words that its run stored.
absl::StatusOr<std::vector<StudyResults>> AnalyseInCurrentWords(
    std::vector<Source>& sources);

}  // namespace streamlab::analysis

#endif  // STREAMLAB_ANALYSIS_JUDGE_STUDY_RESULTS_H_
