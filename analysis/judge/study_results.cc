#include "analysis/judge/study_results.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "analysis/formats/escape.h"
#include "common/base/format.h"
#include "common/base/status_macros.h"
#include "common/presentation/columns.h"
#include "common/presentation/overload.h"
#include "common/presentation/study_files.h"

namespace streamlab::analysis {
namespace {

using StudyKey = std::pair<std::string, std::string>;

// Numbers rise, and come before texts, which all tie.
bool Before(const ParamValue& a, const ParamValue& b) {
  const auto key = [](const ParamValue& value) {
    if (const auto* whole = std::get_if<int64_t>(&value)) {
      return static_cast<double>(*whole);
    }
    const auto* number = std::get_if<double>(&value);
    return number != nullptr ? *number : HUGE_VAL;
  };
  return key(a) < key(b);
}

std::vector<Row> JudgeCases(const Source& source) {
  std::map<CaseId, const Case*> timed;
  std::set<CaseId> overloaded;
  for (const Case& result : source.run.cases) {
    if (IsOverloaded(result)) {
      overloaded.insert(result.id);
    } else if (result.status == CaseStatus::kOk) {
      timed[result.id] = &result;
    }
  }
  std::map<CaseId, const TraceSummary*> traces;
  for (const TraceSummary& trace : source.run.traces) traces[trace.id] = &trace;

  const auto drifts = DriftByStudy(source.run);

  std::vector<Row> rows;
  for (const Case& result : source.run.cases) {
    Row& row = rows.emplace_back(Row{&source, &result});
    if (const auto trace = traces.find(result.id); trace != traces.end()) {
      row.trace = trace->second;
    }
    row.overloaded = overloaded.contains(result.id);
    if (!timed.contains(result.id)) continue;
    row.median = EstimateMedian(result.samples_ms);
    row.limit = FindLimit(result, row.median->value, row.trace, row.LaunchMs());
    if (!result.control_ms.empty()) {
      row.control = EstimateSpeedup(result.samples_ms, result.control_ms);
    }
    CaseId baseline_id = result.id;
    baseline_id.variant = result.baseline;
    row.baseline_overloaded = overloaded.contains(baseline_id);
    if (row.IsBaseline()) {
      row.speedup = Estimate{1, Interval{1, 1}};
    } else if (const auto baseline = timed.find(baseline_id);
               baseline != timed.end()) {
      row.speedup =
          EstimateSpeedup(baseline->second->samples_ms, result.samples_ms);
      const Case& apart = WasInterleaved(result) ? *baseline->second : result;
      if (row.speedup && !WasInterleaved(apart)) {
        row.timed_apart = apart.Label("timed_apart");
        row.drift = drifts.at({result.id.experiment, result.id.study});
        row.speedup = AllowForDrift(*row.speedup, row.drift->factor());
      }
    }
  }
  return rows;
}

// The declared axes come first, in their order.
absl::Status FindAxes(StudyResults& study) {
  std::set<std::string> unlisted;
  for (const Row& row : study.rows) {
    for (const auto& [name, value] : row.id().params) unlisted.insert(name);
  }
  if (unlisted.size() > kMaxAxes) {
    return absl::InvalidArgumentError(
        absl::StrCat(OneLine(study.Title()), " has ", unlisted.size(),
                     " axes, over the limit of ", kMaxAxes));
  }
  for (const std::string& name : study.info.axes) {
    if (unlisted.erase(name) > 0) study.axes.push_back({name});
  }
  for (const std::string& name : unlisted) study.axes.push_back({name});
  for (AxisValues& axis : study.axes) {
    axis.title = AxisTitle(AxisInfo(axis.name, study.info.presentation));
    std::set<ParamValue> seen;
    for (const Row& row : study.rows) {
      const auto param = row.id().params.find(axis.name);
      if (param == row.id().params.end()) {
        axis.everywhere = false;
      } else if (seen.insert(param->second).second) {
        axis.values.push_back(param->second);
        axis.numeric &= !std::holds_alternative<std::string>(param->second);
      }
    }
    std::ranges::stable_sort(axis.values, Before);
  }
  return absl::OkStatus();
}

void SortRows(StudyResults& study) {
  std::map<std::string, size_t> variants;
  for (const bool baselines : {true, false}) {
    for (const Row& row : study.rows) {
      if (row.IsBaseline() == baselines &&
          variants.emplace(row.id().variant, variants.size()).second) {
        study.variants.push_back(row.id().variant);
      }
    }
  }
  std::vector<std::pair<std::vector<size_t>, Row>> keyed;
  keyed.reserve(study.rows.size());
  for (const Row& row : study.rows) {
    keyed.emplace_back(std::vector<size_t>(), row);
  }
  for (const AxisValues& axis : study.axes) {
    std::map<ParamValue, size_t> ranks;
    for (const ParamValue& value : axis.values) {
      ranks.emplace(value, ranks.size() + 1);
    }
    for (auto& [key, row] : keyed) {
      const auto param = row.id().params.find(axis.name);
      key.push_back(param == row.id().params.end() ? 0 : ranks[param->second]);
    }
  }
  for (auto& [key, row] : keyed) key.push_back(variants[row.id().variant]);
  std::ranges::stable_sort(
      keyed, [](const auto& a, const auto& b) { return a.first < b.first; });
  for (size_t i = 0; i < keyed.size(); ++i) study.rows[i] = keyed[i].second;
}

}  // namespace

double Row::LaunchMs() const {
  double launch_ms = 0;
  return absl::SimpleAtod(source->run.Fact("ceilings.launch_ms", id()),
                          &launch_ms)
             ? launch_ms
             : 0;
}

std::optional<double> Row::Metric(const std::string& name) const {
  if (result->status == CaseStatus::kFailed ||
      result->status == CaseStatus::kSkipped || IsVoid(name)) {
    return std::nullopt;
  }
  if (name == "floor_ratio") return FloorRatio();
  const std::optional<double> own = result->Metric(name);
  if (own || trace == nullptr || !trace->metrics.contains(name)) return own;
  return trace->metrics.at(name);
}

bool Row::IsVoid(const std::string& quantity) const {
  return IsVoidedByOverload(quantity, overloaded, baseline_overloaded) &&
         (quantity == "floor" || !result->labels.contains(quantity));
}

std::optional<Interval> Row::MetricInterval(const std::string& name) const {
  const std::optional<double> low = Metric(name + "_low");
  const std::optional<double> high = Metric(name + "_high");
  if (!low || !high) return std::nullopt;
  return Interval{*low, *high};
}

std::string Row::Label(const std::string& name) const {
  return result->Label(name);
}

std::string Row::Language() const {
  const bool ran = result->status == CaseStatus::kOk ||
                   result->status == CaseStatus::kObserved;
  if (!ran || !source->run.Fact("imported_from").empty()) return "";
  if (!Label("torch").empty()) return "PyTorch";
  return Label("language") == "python" ? "Python" : "C++";
}

std::optional<double> Row::FloorRatio() const {
  const double floor = Metric("floor_ms").value_or(0);
  if (!median || floor <= 0) return std::nullopt;
  return median->value / floor;
}

std::string StudyResults::Title() const {
  return absl::StrCat(info.experiment, "/", info.name);
}

std::string StudyResults::Stem() const {
  return FileStem(info.experiment, info.name);
}

std::string StudyResults::DeviceOf(const Source& source) const {
  return runs.size() > 1 ? source.device : "";
}

std::string StudyResults::Point(const Params& params) const {
  std::vector<std::string> words;
  for (const AxisValues& axis : axes) {
    if (axis.Varies() && params.contains(axis.name)) {
      words.push_back(
          absl::StrCat(axis.name, "=", ToString(params.at(axis.name))));
    }
  }
  return absl::StrJoin(words, " ");
}

std::string StudyResults::AtPoint(const Params& params) const {
  const std::string point = Point(params);
  return point.empty() ? "" : " at " + point;
}

Params StudyResults::Varying(Params params) const {
  for (const AxisValues& axis : axes) {
    if (!axis.Varies()) params.erase(axis.name);
  }
  return params;
}

Params StudyResults::OffCentre(Params params) const {
  const Params& centre = info.presentation.centre;
  std::erase_if(params, [&](const auto& param) {
    return centre.contains(param.first) &&
           centre.at(param.first) == param.second;
  });
  return Varying(std::move(params));
}

StudyResults StudyResults::With(absl::Span<const Row* const> kept) const {
  StudyResults subset = {
      .info = info, .runs = runs, .variants = variants, .languages = languages};
  for (const Row* row : kept) subset.rows.push_back(*row);
  FindAxes(subset).IgnoreError();  // It has no more axes than this one.
  return subset;
}

std::vector<const Source*> SourcesOf(absl::Span<const StudyResults> studies) {
  std::set<const Source*> sources;  // They lie in one array.
  for (const StudyResults& study : studies) {
    for (const StudyResults::InRun& in_run : study.runs) {
      sources.insert(in_run.source);
    }
  }
  return {sources.begin(), sources.end()};
}

absl::StatusOr<std::vector<StudyResults>> Analyse(
    absl::Span<const Source> sources) {
  std::vector<StudyResults> studies;
  std::map<StudyKey, size_t> positions;
  std::set<StudyKey> described;
  for (const Source& source : sources) {
    std::map<StudyKey, const StudyInfo*> declared;
    for (const StudyInfo& info : source.run.studies) {
      declared[{info.experiment, info.name}] = &info;
    }
    for (const Row& row : JudgeCases(source)) {
      const StudyKey key = {row.id().experiment, row.id().study};
      const auto [position, is_new] = positions.emplace(key, studies.size());
      if (is_new) studies.push_back({.info = {key.first, key.second}});
      StudyResults& study = studies[position->second];
      if (study.runs.empty() || study.runs.back().source != &source) {
        const StudyInfo* info = declared[key];
        if (info != nullptr && described.insert(key).second) study.info = *info;
        study.runs.push_back({&source, info != nullptr ? *info : study.info});
      }
      study.rows.push_back(row);
    }
  }
  for (StudyResults& study : studies) {
    RETURN_IF_ERROR(FindAxes(study));
    SortRows(study);
    for (const Row& row : study.rows) {
      if (row.Language().empty()) continue;
      study.languages.emplace(row.id().variant, row.Language());
    }
  }
  return studies;
}

absl::StatusOr<std::vector<StudyResults>> AnalyseInCurrentWords(
    std::vector<Source>& sources) {
  const StudyFiles files = StudyFiles::Find();
  for (Source& source : sources) {
    for (StudyInfo& study : source.run.studies) {
      RETURN_IF_ERROR(files.Apply(study));
    }
  }
  return Analyse(sources);
}

}  // namespace streamlab::analysis
