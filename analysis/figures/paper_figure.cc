#include "analysis/figures/paper_figure.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "analysis/figures/bars.h"
#include "analysis/figures/curves.h"
#include "analysis/figures/palette.h"
#include "analysis/figures/panels.h"
#include "analysis/figures/study_figure.h"
#include "analysis/figures/timelines.h"
#include "analysis/judge/selection.h"
#include "analysis/text/claim_result.h"
#include "analysis/text/placeholders.h"
#include "analysis/text/units.h"
#include "common/presentation/columns.h"

namespace streamlab::analysis {
namespace {

// Theirs or one run's, at each of a series' places.
struct Side {
  std::string name;
  Style style;
  std::vector<std::optional<Estimate>> values;
  std::set<size_t>
      overloaded;  // The places at which it has none for that reason.
};

// Theirs, and then each run's.
std::vector<Side> SidesOf(const PublishedSeries& series,
                          absl::Span<const StudyResults> studies) {
  std::vector<Side> sides = {{"theirs", NumberedStyle(0)}};
  for (const PublishedSeries::Value& value : series.values) {
    std::optional<Estimate>& shown = sides[0].values.emplace_back();
    if (value.theirs) shown = Estimate{*value.theirs};
  }
  for (const Source* source : SourcesOf(studies)) {
    Side side = {source->device, NumberedStyle(sides.size())};
    for (const PublishedSeries::Value& value : series.values) {
      const absl::StatusOr<OurValue> ours =
          Ours(studies, *source, series.study, value.value, value.over);
      std::optional<Estimate>& shown = side.values.emplace_back();
      if (RestsOnOverload(ours.status())) {
        side.overloaded.insert(side.values.size() - 1);
      }
      if (!ours.ok() || std::abs(ours->estimate.value) > 1e12) continue;
      Estimate scaled = {series.scale * ours->estimate.value};
      if (const std::optional<Interval>& ends = ours->estimate.interval) {
        scaled.interval = {series.scale * ends->low, series.scale * ends->high};
      }
      shown = scaled;
    }
    sides.push_back(side);
  }
  return sides;
}

Scale ValueScale(const std::string& label, const std::vector<Side>& sides) {
  Interval range = {HUGE_VAL, -HUGE_VAL};
  for (const Side& side : sides) {
    for (const std::optional<Estimate>& value : side.values) {
      if (!value) continue;
      const Interval ends =
          value->interval.value_or(Interval{value->value, value->value});
      range = {std::min(range.low, ends.low), std::max(range.high, ends.high)};
    }
  }
  if (range.low > range.high) return {label};
  return {.label = label,
          .log = range.low > 0 && range.high > 20 * range.low,
          .range = range};
}

std::string OverloadedPlaces(const PublishedSeries& series,
                             absl::Span<const Side> sides) {
  std::vector<std::string> places;
  for (size_t i = 0; i < series.values.size(); ++i) {
    const PublishedSeries::Value& value = series.values[i];
    std::vector<std::string> devices;
    for (const Side& side : sides) {
      if (side.overloaded.contains(i)) devices.push_back(side.name);
    }
    if (devices.empty()) continue;
    const std::string place = std::visit(
        [](const auto& at) { return ToString(ParamValue(at)); }, value.at);
    // The first side is theirs.
    const bool in_all = devices.size() + 1 == sides.size();
    places.push_back(
        absl::StrCat(value.line, value.line.empty() ? "" : " at ", place,
                     in_all ? "" : " on " + absl::StrJoin(devices, " and ")));
  }
  if (places.empty()) return "";
  const std::string list = JoinWords(places);
  return absl::StrCat("Ours is overloaded", list.empty() ? "" : ": ", list);
}

Panel PublishedBars(const PublishedSeries& series,
                    const std::vector<Side>& sides) {
  std::vector<Bar> bars;
  for (size_t i = 0; i < series.values.size(); ++i) {
    for (const Side& side : sides) {
      if (const std::optional<Estimate>& value = side.values[i]) {
        bars.push_back({std::get<std::string>(series.values[i].at), side.name,
                        side.style, *value});
      }
    }
  }
  Panel panel =
      PanelOfBars(bars, ValueScale(series.y, sides), BarNames::kInLegend);
  panel.title = series.title;
  panel.note = OverloadedPlaces(series, sides);
  return panel;
}

// One panel with a line for each side, or if the series names lines of its own,
// a panel of those for each side.
std::vector<Panel> PublishedLines(const PublishedSeries& series,
                                  const std::vector<Side>& sides) {
  Panel empty = {.title = series.title,
                 .x = {.label = series.x, .log = true},
                 .y = ValueScale(series.y, sides)};
  std::set<ParamValue> places;
  std::map<std::string, Style> styles;  // Unlike those of the sides.
  for (const PublishedSeries::Value& value : series.values) {
    places.insert(std::get<double>(value.at));
    styles.emplace(value.line, NumberedStyle(sides.size() + styles.size()));
  }
  AddTicks({places.begin(), places.end()}, empty.x);
  const bool by_side = !series.values[0].line.empty();
  std::vector<Panel> panels;
  for (const Side& side : sides) {
    if (by_side || panels.empty()) panels.push_back(empty);
    Panel& panel = panels.back();
    if (by_side) panel.title = JoinWords({series.title, side.name});
    for (size_t i = 0; i < series.values.size(); ++i) {
      const std::optional<Estimate>& value = side.values[i];
      if (!value) continue;
      const std::string& name = by_side ? series.values[i].line : side.name;
      auto line = std::ranges::find(panel.series, name, &Series::name);
      if (line == panel.series.end()) {
        line = panel.series.insert(
            line, {name, by_side ? styles.at(name) : side.style});
      }
      Extend(*line, {std::get<double>(series.values[i].at), value->value,
                     value->interval});
    }
  }
  panels.back().note = OverloadedPlaces(series, sides);
  return panels;
}

// Where they give a range, the whiskers show it.
Panel ClaimPanel(const Claim& claim, absl::Span<const StudyResults> studies) {
  const PublishedSeries series = {
      .title = absl::StrCat(claim.figure, ": ", claim.text,
                            ". Theirs: ", claim.theirs),
      .study = claim.study,
      .values = {{.at = "", .value = claim.value, .over = claim.over}}};
  std::vector<Side> sides = SidesOf(series, studies);
  if (const std::optional<Interval> theirs = claim.Published()) {
    sides[0].values[0] = Estimate{theirs->low, theirs};
  }
  return PublishedBars(series, sides);
}

// From the first run that has them.
std::vector<Panel> TimelinePanels(const PublishedTimeline& timeline,
                                  absl::Span<const StudyResults> studies) {
  const auto study =
      std::ranges::find(studies, timeline.study, &StudyResults::Title);
  if (study == studies.end()) return {};
  Rows rows;
  for (const std::string& text : timeline.cases) {
    const Rows more = Select(*study, ParseSelector(text)).value_or(Rows());
    rows.insert(rows.end(), more.begin(), more.end());
  }
  bool cut = false;
  std::vector<Panel> panels;
  if (timeline.kind == PublishedTimeline::Kind::kStreams) {
    panels = StreamPanels(*study, rows, cut);
  } else if (timeline.kind == PublishedTimeline::Kind::kBlocks) {
    panels = BlockPanels(*study, rows, cut);
  } else {
    std::erase_if(rows,
                  [](const Row* row) { return row->result->curve.empty(); });
    if (rows.empty()) return {};
    const Source* first = rows[0]->source;
    std::erase_if(rows, [&](const Row* row) { return row->source != first; });
    Palette palette;
    for (const Row* row : rows) {
      palette.emplace(
          row->id().variant,
          NumberedStyle(1 + SourcesOf(studies).size() + palette.size()));
    }
    panels = {CurvePanel(*study, rows,
                         MetricInfo(timeline.y, study->info.presentation),
                         palette, cut)};
    panels[0].title = study->DeviceOf(*first);
  }
  for (Panel& panel : panels) {
    panel.title = JoinWords({timeline.title, panel.title});
  }
  return panels;
}

bool IsRange(const Claim& claim) {
  const std::optional<Interval> ends = claim.Published();
  return ends && ends->low < ends->high;
}

bool HasTheirValues(const PublishedSeries& series) {
  return std::ranges::any_of(series.values, [](const auto& value) {
    return value.theirs.has_value();
  });
}

// Says who "theirs" are, and which languages our values come from.
std::string PaperHeading(const Paper& paper,
                         absl::Span<const StudyResults> studies) {
  std::set<std::string> languages;
  const auto add = [&](const std::string& title, const std::string& text) {
    const auto study = std::ranges::find(studies, title, &StudyResults::Title);
    const absl::StatusOr<Placeholder> value = ParsePlaceholder(text);
    if (study == studies.end() || !value.ok()) return;
    for (const Row* row : Select(*study, value->selector).value_or(Rows())) {
      languages.insert(row->Language());
    }
  };
  for (const PublishedSeries& series : paper.series) {
    for (const PublishedSeries::Value& value : series.values) {
      add(series.study, value.value);
    }
  }
  if (std::ranges::none_of(paper.series, HasTheirValues)) {
    for (const Claim& claim : paper.claims) add(claim.study, claim.value);
  }
  languages.erase("");
  return absl::StrCat(
      "\"Theirs\" is the published value.",
      languages.empty() ? ""
                        : absl::StrCat(" Ours are from ",
                                       absl::StrJoin(languages, " and "), "."));
}

}  // namespace

std::optional<Figure> PaperFigure(const Paper& paper,
                                  absl::Span<const StudyResults> studies) {
  if (std::ranges::none_of(SourcesOf(studies), [&](const Source* source) {
        return Tests(studies, *source, paper);
      })) {
    return std::nullopt;
  }
  Figure figure = {
      .stem = StemOf(paper),
      .caption = absl::StrCat(paper.source, ". Theirs is on: ", paper.card,
                              ". Our whiskers are 95% intervals, and may be "
                              "smaller than the markers.")};
  // Panels that belong together stand in one row.
  const auto add = [&](std::vector<Panel> panels) {
    std::erase_if(panels, [](const Panel& one) {
      return one.series.empty() && one.note.empty();
    });
    figure.columns =
        std::clamp(static_cast<int>(panels.size()), figure.columns, 3);
    figure.panels.insert(figure.panels.end(), panels.begin(), panels.end());
  };
  for (const PublishedTimeline& timeline : paper.timelines) {
    add(TimelinePanels(timeline, studies));
  }
  figure.columns = std::clamp(static_cast<int>(figure.panels.size()), 1, 2);
  const bool has_timelines = !figure.panels.empty();
  for (const PublishedSeries& series : paper.series) {
    const std::vector<Side> sides = SidesOf(series, studies);
    add(series.x.empty() ? std::vector{PublishedBars(series, sides)}
                         : PublishedLines(series, sides));
  }
  if (std::ranges::none_of(paper.series, HasTheirValues)) {
    if (std::ranges::any_of(paper.claims, IsRange)) {
      figure.caption += " Theirs show a published range.";
    }
    for (const Claim& claim : paper.claims) add({ClaimPanel(claim, studies)});
  }
  figure.heading = PaperHeading(paper, studies);
  figure.caption += OverloadCaption(figure);
  if (has_timelines) {
    figure.caption += " The timelines are ours, each of one execution.";
  }
  return figure;
}

}  // namespace streamlab::analysis
