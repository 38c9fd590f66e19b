#include "analysis/figures/curves.h"

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "analysis/figures/panels.h"
#include "analysis/figures/study_figure.h"
#include "analysis/judge/selection.h"
#include "analysis/text/units.h"
#include "analysis/text/words.h"
#include "common/presentation/columns.h"

namespace streamlab::analysis {
namespace {

constexpr size_t kMaxCurvePoints = 1000;
constexpr double kLargest = 1e30;

}  // namespace

Panel CurvePanel(const StudyResults& study, const Rows& rows,
                 const ColumnInfo& quantity, const Palette& palette,
                 bool& cut) {
  cut |= rows.size() > kMaxLines;
  Panel panel;
  double end_ms = 0;
  double highest = 0;
  for (const Row* row : absl::MakeConstSpan(rows).subspan(0, kMaxLines)) {
    cut |= row->result->curve.size() > kMaxCurvePoints;
    Series& line = panel.series.emplace_back(Series{
        SeriesName(study, row->id().variant), palette.at(row->id().variant)});
    for (const auto& [ms, value] :
         absl::MakeConstSpan(row->result->curve).subspan(0, kMaxCurvePoints)) {
      const Mark mark = {std::clamp(ms, 0.0, kLargest),
                         std::clamp(value, 0.0, kLargest)};
      // Memory is given back all at once, and not little by little since the
      // last look.
      if (quantity.unit == "bytes" && !line.marks.empty() &&
          mark.y < line.marks.back().y) {
        line.marks.push_back({mark.x, line.marks.back().y});
      }
      line.marks.push_back(mark);
      end_ms = std::max(end_ms, mark.x);
      highest = std::max(highest, mark.y);
    }
  }
  const Unit x = ChooseUnit({"time", "ms"}, end_ms);
  const Unit y = ChooseUnit(quantity, highest);
  panel.x = {x.label};
  panel.y = {.label = y.label, .range = Interval{0, highest * y.factor}};
  for (Series& line : panel.series) {
    for (Mark& mark : line.marks) mark = {mark.x * x.factor, mark.y * y.factor};
  }
  return panel;
}

std::optional<Figure> CurveFigure(const StudyResults& study,
                                  const Palette& palette,
                                  std::vector<std::string>& warnings) {
  Figure figure = {study.Stem() + ".curves"};
  bool cut = false;
  for (const Presentation::Panel& declared : study.info.presentation.curves) {
    const absl::StatusOr<Rows> selected =
        Select(study, ParseSelector(declared.where));
    if (!selected.ok()) {
      warnings.push_back(absl::StrCat(study.Title(), ": a panel is left out: ",
                                      selected.status().message()));
      continue;
    }
    for (const StudyResults::InRun& in_run : study.runs) {
      Rows rows = *selected;
      std::erase_if(rows, [&](const Row* row) {
        return row->source != in_run.source || row->result->curve.empty();
      });
      if (rows.empty()) continue;
      if (figure.panels.size() == PanelLimit(study)) {
        cut = true;
        break;
      }
      figure.panels.push_back(CurvePanel(
          study, rows, MetricInfo(declared.y, study.info.presentation), palette,
          cut));
      figure.panels.back().title =
          JoinWords({declared.title, study.DeviceOf(*in_run.source)});
    }
  }
  if (figure.panels.empty()) return std::nullopt;
  figure.columns = std::min(2, static_cast<int>(figure.panels.size()));
  figure.caption =
      absl::StrCat(study.Title(), ": one execution of each case, against time.",
                   cut ? " Only some of the cases and points fit." : "");
  figure.heading = HeadingOf(study, figure);
  return figure;
}

}  // namespace streamlab::analysis
