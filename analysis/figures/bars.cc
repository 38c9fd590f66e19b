#include "analysis/figures/bars.h"

#include <algorithm>
#include <set>
#include <string>

#include "absl/strings/str_cat.h"
#include "analysis/figures/palette.h"
#include "common/base/format.h"

namespace streamlab::analysis {

Panel PanelOfBars(absl::Span<const Bar> bars, const Scale& length,
                  BarNames naming) {
  constexpr size_t kMostInLegend = 5;
  std::set<std::string> names;
  for (const Bar& bar : bars) names.insert(bar.name);
  const bool grouped = !bars.empty() && bars.front().group != bars.back().group;
  const bool in_legend = naming == BarNames::kInLegend ||
                         (grouped && names.size() <= kMostInLegend);
  const bool thin = grouped && in_legend && names.size() > 1;
  Panel panel = {
      .kind = Panel::Kind::kBars, .x = length, .row_inches = thin ? 0.11 : 0.2};
  const double gap = thin ? 0.7 : (in_legend ? 0 : 0.4);

  Series floor = {"floor", {kFloorColour}, /*floor=*/true};
  double row = 0;
  double group_top = 0;
  for (const Bar& bar : bars) {
    auto series = in_legend
                      ? std::ranges::find(panel.series, bar.name, &Series::name)
                      : panel.series.end();
    if (series == panel.series.end()) {
      series =
          panel.series.insert(series, {in_legend ? bar.name : "", bar.style});
    }
    series->marks.push_back({.x = bar.length.value,
                             .y = row,
                             .interval = bar.length.interval,
                             .text = FormatNumber(bar.length.value)});
    if (bar.floor) floor.marks.push_back({*bar.floor, row});

    const bool ends_group =
        &bar == &bars.back() || (&bar)[1].group != bar.group;
    if (!in_legend) {
      panel.y.ticks.emplace_back(
          row,
          absl::StrCat(bar.group, bar.group.empty() ? "" : ": ", bar.name));
    } else if (ends_group) {
      panel.y.ticks.emplace_back((group_top + row) / 2, bar.group);
    }
    panel.y.range = {0, row};
    row += ends_group ? 1 + gap : 1;
    if (ends_group) group_top = row;
  }
  if (!floor.marks.empty()) panel.series.push_back(floor);
  return panel;
}

}  // namespace streamlab::analysis
