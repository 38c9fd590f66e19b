#include "analysis/figures/panels.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "absl/strings/str_cat.h"
#include "analysis/figures/bars.h"
#include "analysis/text/words.h"
#include "common/base/format.h"
#include "common/presentation/columns.h"

namespace streamlab::analysis {
namespace {

// Values that span more than this factor get a logarithmic scale.
constexpr double kLogSpan = 20;
constexpr double kLogSpanOfRatios = 6;

// Floors this close everywhere are drawn as one line.
constexpr double kSameFloor = 0.03;

constexpr size_t kMaxTicks = 12;

// The width of a tick label's digit, over that of an axis at column width.
constexpr double kDigitFraction = 0.023;

// A line of fewer shows no trend that bars wouldn't.
constexpr int kLeastSegments = 2;

bool Drawable(double value) {
  return value == 0 || (std::abs(value) > 1e-30 && std::abs(value) < 1e30);
}

double Number(const ParamValue& value) {
  const auto* whole = std::get_if<int64_t>(&value);
  return whole != nullptr ? static_cast<double>(*whole)
                          : std::get<double>(value);
}

// At most `limit` of `items`, evenly spread and with both ends.
template <typename T>
std::vector<T> Subsample(const std::vector<T>& items, size_t limit, bool& cut) {
  if (items.size() <= limit) return items;
  cut = true;
  std::vector<T> kept;
  kept.reserve(limit);
  for (size_t i = 0; i < limit; ++i) {
    kept.push_back(items[i * (items.size() - 1) / (limit - 1)]);
  }
  return kept;
}

// The values of `axis` that `rows` have.
std::vector<ParamValue> ValuesIn(const Rows& rows, const AxisValues& axis) {
  std::set<ParamValue> present;
  for (const Row* row : rows) present.insert(row->id().params.at(axis.name));
  std::vector<ParamValue> values(present.begin(), present.end());
  if (axis.numeric) std::ranges::sort(values, {}, Number);
  return values;
}

// Logarithmic if that spreads the values more evenly, as it does 1, 2, 4, 8.
Scale AxisScale(const Rows& rows, const AxisValues& axis) {
  const std::vector<ParamValue> values = ValuesIn(rows, axis);
  const double first = Number(values.front());
  const double middle = (Number(values[(values.size() - 1) / 2]) +
                         Number(values[values.size() / 2])) /
                        2;
  const double last = Number(values.back());
  Scale scale = {axis.title, first > 0 && last >= 4 * first &&
                                 middle - first < 0.4 * (last - first)};
  AddTicks(values, scale);
  return scale;
}

bool SameFloor(const Series& a, const Series& b) {
  return std::ranges::equal(a.marks, b.marks, [](const Mark& p, const Mark& q) {
    return p.x == q.x && std::abs(p.y - q.y) <= kSameFloor * p.y;
  });
}

// Adds each distinct floor once, named after the variants that have it.
void AddFloors(const std::vector<Series>& floors, Panel& panel) {
  std::vector<std::pair<Series, int>> distinct;
  for (const Series& floor : floors) {
    const auto same = std::ranges::find_if(distinct, [&](const auto& known) {
      return SameFloor(known.first, floor);
    });
    if (same == distinct.end()) {
      distinct.emplace_back(floor, 0);
    } else {
      ++same->second;
    }
  }
  for (auto& [floor, others] : distinct) {
    floor.name =
        absl::StrCat("floor of ", floor.name,
                     others > 0 ? absl::StrCat(" and ", others, " more") : "");
    if (distinct.size() == 1 && floors.size() == panel.series.size()) {
      floor.name = "floor";
      floor.style.colour = kFloorColour;
    }
    panel.series.push_back(floor);
  }
}

// Returns the words for where a bar's point differs from the study's centre.
// The centre itself is named by the axes on which the other bars differ.
std::string BarWords(const StudyResults& study, const Rows& rows,
                     const Params& params) {
  Params named = study.OffCentre(params);
  if (!named.empty()) return PointWords(study, named);
  for (const Row* row : rows) {
    for (const auto& [axis, value] : study.OffCentre(row->id().params)) {
      if (params.contains(axis)) named.emplace(axis, params.at(axis));
    }
  }
  return PointWords(study, named);
}

}  // namespace

bool IsContinuous(const AxisValues& axis) {
  return axis.numeric && std::ranges::all_of(axis.values, Drawable, Number);
}

bool SuitsLines(const Rows& rows, const AxisValues& axis) {
  if (!IsContinuous(axis)) return false;
  Series line;
  for (const ParamValue& value : ValuesIn(rows, axis)) {
    Extend(line, {Number(value)});
  }
  // One more, since the first mark counts as joined.
  return std::ranges::count(line.marks, true, &Mark::joined) >=
         kLeastSegments + 1;
}

Quantity::Quantity(const StudyResults& study, std::string name)
    : name_(std::move(name)),
      is_ratio_(name_ == "speedup" ||
                MetricInfo(name_, study.info.presentation).unit == "ratio") {
  std::vector<double> values;
  for (const Row& row : study.rows) {
    const std::optional<Estimate> estimate = Of(row);
    if (!estimate) continue;
    const Interval ends =
        estimate->interval.value_or(Interval{estimate->value, estimate->value});
    values.insert(values.end(), {ends.low, ends.high, estimate->value,
                                 FloorOf(row).value_or(estimate->value)});
  }
  if (values.empty()) return;
  const auto [low, high] = std::ranges::minmax(values);
  unit_ = ChooseUnit(MetricInfo(name_, study.info.presentation), high);
  scale_ = {
      .label = unit_.label,
      .log = low > 0 &&
             high > (name_ == "speedup" ? kLogSpanOfRatios : kLogSpan) * low,
      .range = Interval{low * unit_.factor, high * unit_.factor}};
}

std::optional<Estimate> Quantity::Of(const Row& row) const {
  std::optional<Estimate> estimate;
  if (name_ == "time") {
    estimate = row.median;
  } else if (name_ == "speedup") {
    estimate = row.speedup;
  } else if (const std::optional<double> metric = row.Metric(name_)) {
    estimate = Estimate{*metric};
    const std::optional<Interval> ends = row.MetricInterval(name_);
    if (ends && ends->low <= *metric && *metric <= ends->high) {
      estimate->interval = ends;
    }
  }
  if (!estimate || !Drawable(estimate->value)) return std::nullopt;
  estimate->value *= unit_.factor;
  if (std::optional<Interval>& ends = estimate->interval) {
    if (!Drawable(ends->low) || !Drawable(ends->high)) return std::nullopt;
    *ends = {ends->low * unit_.factor, ends->high * unit_.factor};
  }
  return estimate;
}

std::optional<double> Quantity::FloorOf(const Row& row) const {
  if (name_ != "time" || !row.FloorRatio() ||
      !Drawable(*row.Metric("floor_ms"))) {
    return std::nullopt;
  }
  return *row.Metric("floor_ms") * unit_.factor;
}

void AddTicks(const std::vector<ParamValue>& values, Scale& scale) {
  if (values.size() > kMaxTicks) return;
  const auto place = [&](const ParamValue& value) {
    return scale.log ? std::log(Number(value)) : Number(value);
  };
  const double width = place(values.back()) - place(values.front());
  double free_from = -HUGE_VAL;
  for (const ParamValue& value : values) {
    const std::string label = ToString(value);
    // Half a digit lies between labels, and more between short ones.
    const double digits =
        std::max(3.0, static_cast<double>(label.size()) + 0.5);
    const double half = kDigitFraction * width * digits / 2;
    const bool crowded = place(value) - half < free_from;
    scale.ticks.emplace_back(Number(value), crowded ? "" : label);
    if (!crowded) free_from = place(value) + half;
  }
}

void Extend(Series& line, Mark mark) {
  const double last = line.marks.empty() ? 0 : line.marks.back().x;
  mark.joined = last <= 0 || mark.x <= 10 * last;
  line.marks.push_back(mark);
}

Panel LinePanel(const StudyResults& study, const Rows& rows,
                const AxisValues& x, const Quantity& y, const Palette& palette,
                bool& cut) {
  Panel panel = {.kind = Panel::Kind::kLines,
                 .x = AxisScale(rows, x),
                 .y = y.scale(),
                 .ratio = y.is_ratio()};
  std::vector<Series> floors;
  for (const std::string& variant : study.variants) {
    Rows own = rows;
    std::erase_if(own,
                  [&](const Row* row) { return row->id().variant != variant; });
    Series line = {SeriesName(study, variant), palette.at(variant)};
    Series floor = {VariantWords(study, variant), line.style, /*floor=*/true};
    for (const Row* row : Subsample(own, kMaxPointsPerLine, cut)) {
      const double at = Number(row->id().params.at(x.name));
      const Estimate estimate = *y.Of(*row);
      Extend(line, {at, estimate.value, estimate.interval});
      if (y.FloorOf(*row)) Extend(floor, {at, *y.FloorOf(*row)});
    }
    if (!line.marks.empty()) panel.series.push_back(line);
    if (!floor.marks.empty()) floors.push_back(floor);
  }
  AddFloors(floors, panel);
  return panel;
}

Panel BarPanel(const StudyResults& study, const Rows& rows, const AxisValues* x,
               const Quantity& length, const Palette& palette, bool& cut) {
  std::vector<Bar> bars;
  for (const Row* row : Subsample(rows, kMaxBars, cut)) {
    const CaseId& id = row->id();
    bars.push_back({x == nullptr
                        ? BarWords(study, rows, id.params)
                        : ValueWords(study, x->name, id.params.at(x->name)),
                    SeriesName(study, id.variant), palette.at(id.variant),
                    *length.Of(*row), length.FloorOf(*row)});
  }
  Panel panel = PanelOfBars(bars, length.scale());
  if (x != nullptr) {
    // A tick that counts bytes has its own unit.
    const ColumnInfo info = AxisInfo(x->name, study.info.presentation);
    panel.y.label = info.unit == "bytes" ? info.label : x->title;
  }
  panel.ratio = length.is_ratio();
  return panel;
}

Panel PartsPanel(const StudyResults& study, const Rows& rows,
                 absl::Span<const std::string> parts, bool& cut) {
  const Presentation& shown = study.info.presentation;
  const auto part_of = [](const Row& row, const std::string& part) {
    const std::optional<double> value =
        part == "time" && row.median ? row.median->value : row.Metric(part);
    return value && *value >= 0 && Drawable(*value) ? value : std::nullopt;
  };
  double longest = 0;
  for (const Row& row : study.rows) {
    for (const std::string& part : parts) {
      longest = std::max(longest, part_of(row, part).value_or(0));
    }
  }
  const Unit unit = ChooseUnit({"time", "ms"}, longest);
  std::vector<Bar> bars;
  for (const Row* row : rows) {
    const std::string group =
        JoinWords({SeriesName(study, row->id().variant),
                   PointWords(study, study.OffCentre(row->id().params))});
    for (size_t i = 0; i < parts.size(); ++i) {
      if (const std::optional<double> ms = part_of(*row, parts[i])) {
        bars.push_back({group,
                        MetricInfo(parts[i], shown).label,
                        NumberedStyle(i + 1),
                        {*ms * unit.factor}});
      }
    }
  }
  cut |= bars.size() > kMaxBars;
  bars.resize(std::min(bars.size(), kMaxBars));
  return PanelOfBars(
      bars, {.label = unit.label, .range = Interval{0, longest * unit.factor}},
      BarNames::kInLegend);
}

Panel ScatterPanel(const StudyResults& study, const Rows& rows,
                   const Quantity& x, const Quantity& y, const Palette& palette,
                   bool& cut) {
  const Presentation& shown = study.info.presentation;
  const bool alike =
      MetricInfo(x.name(), shown).unit == MetricInfo(y.name(), shown).unit;
  Panel panel = {.kind = alike ? Panel::Kind::kScatter : Panel::Kind::kPoints,
                 .x = x.scale(),
                 .y = y.scale()};
  if (!panel.x.range || !panel.y.range) return panel;
  if (alike) {
    const double to_y = y.factor() / x.factor();
    panel.y.range = {std::min(panel.y.range->low, panel.x.range->low * to_y),
                     std::max(panel.y.range->high, panel.x.range->high * to_y)};
    panel.x.range = {panel.y.range->low / to_y, panel.y.range->high / to_y};
    panel.x.log = panel.y.log = panel.x.log && panel.y.log;
  }
  for (const std::string& variant : study.variants) {
    Rows own = rows;
    std::erase_if(own, [&](const Row* row) {
      return row->id().variant != variant || !x.Of(*row);
    });
    if (own.empty()) continue;
    const std::string name = SeriesName(study, variant);
    // A point that is its variant's only one has the name beside it, and not in
    // the legend.
    const bool is_labelled = !alike && own.size() == 1;
    Series& series = panel.series.emplace_back(
        Series{is_labelled ? "" : name, palette.at(variant)});
    for (const Row* row : Subsample(own, kMaxPointsPerLine, cut)) {
      series.marks.push_back({x.Of(*row)->value, y.Of(*row)->value,
                              alike ? std::nullopt : y.Of(*row)->interval});
    }
    if (is_labelled) series.marks[0].text = name;
  }
  // A baseline that lacks x is the level to judge the points by.
  Rows levels = rows;
  std::erase_if(
      levels, [&](const Row* row) { return !row->IsBaseline() || x.Of(*row); });
  if (!alike && levels.size() == 1) {
    panel.level = Mark{.y = y.Of(*levels[0])->value,
                       .text = SeriesName(study, levels[0]->id().variant)};
  }
  return panel;
}

Panel HeatPanel(const StudyResults& study, const Rows& rows,
                const AxisValues& x, const AxisValues& y,
                const Quantity& colour, bool& cut) {
  Panel panel = {.kind = Panel::Kind::kHeat,
                 .x = {x.title},
                 .y = {y.title},
                 .colour = colour.scale(),
                 .ratio = colour.name() == "speedup"};
  const auto place = [&](const AxisValues& axis, Scale& scale) {
    std::vector<ParamValue> values = ValuesIn(rows, axis);
    if (!axis.numeric) {
      // Texts with few cells go to the edge.
      std::map<ParamValue, int> counts;
      for (const Row* row : rows) ++counts[row->id().params.at(axis.name)];
      std::ranges::stable_sort(
          values, std::greater(),
          [&](const ParamValue& value) { return counts.at(value); });
    }
    std::map<ParamValue, double> places;
    for (const ParamValue& value : Subsample(values, kMaxCellsPerSide, cut)) {
      scale.ticks.emplace_back(scale.ticks.size(),
                               ValueWords(study, axis.name, value));
      places[value] = scale.ticks.back().first;
    }
    return places;
  };
  const std::map<ParamValue, double> columns = place(x, panel.x);
  const std::map<ParamValue, double> lines = place(y, panel.y);
  Series& cells = panel.series.emplace_back();
  for (const Row* row : rows) {
    const auto column = columns.find(row->id().params.at(x.name));
    const auto line = lines.find(row->id().params.at(y.name));
    if (column == columns.end() || line == lines.end()) continue;
    const Estimate estimate = *colour.Of(*row);
    const bool doubtful =
        panel.ratio && Judge(estimate) == Verdict::kInconclusive;
    cells.marks.push_back(
        {.x = column->second,
         .y = line->second,
         .value = estimate.value,
         .text = doubtful ? absl::StrCat("(", FormatNumber(estimate.value), ")")
                          : FormatNumber(estimate.value)});
  }
  return panel;
}

}  // namespace streamlab::analysis
