#include "analysis/figures/study_figure.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "analysis/figures/panels.h"
#include "analysis/judge/selection.h"
#include "analysis/text/units.h"
#include "analysis/text/words.h"
#include "common/presentation/columns.h"
#include "common/presentation/overload.h"

namespace streamlab::analysis {
namespace {

// A figure this small has room for the speed-ups as well.
constexpr size_t kMaxPairedPanels = 4;

// The rows of one panel.
struct Facet {
  std::string title;
  const AxisValues* x;
  Rows rows;
  Rows overloaded;  // Those that it would have had.
};

// What is drawn against what. With no `x` it is bars, and with a `y` a heat
// map.
struct PlotAxes {
  const AxisValues* x = nullptr;
  const AxisValues* y = nullptr;
  // Of a study that varies one axis at a time.
  std::vector<const AxisValues*> sweeps;
  std::string against;  // See Presentation::Panel.
};

PlotAxes ChooseLayout(const StudyResults& study) {
  std::vector<const AxisValues*> axes;
  size_t steps = 0;
  for (const AxisValues& axis : study.axes) {
    if (!axis.Varies()) continue;
    if (!axis.everywhere) return {};
    axes.push_back(&axis);
    steps += axis.values.size() - 1;
  }
  if (axes.empty() || study.variants.size() > kMaxLines) return {};
  std::ranges::stable_sort(axes, std::greater(), [&](const AxisValues* axis) {
    return std::tuple(axis->name == study.info.presentation.figure.x,
                      IsContinuous(*axis), axis->values.size());
  });
  std::set<Params> points;
  for (const Row& row : study.rows) points.insert(row.id().params);
  if (axes.size() > 1 && points.size() == steps + 1) return {.sweeps = axes};
  if (!IsContinuous(*axes[0]) || points.size() <= steps) return {};
  return {axes[0],
          axes.size() > 1 && IsContinuous(*axes[1]) ? axes[1] : nullptr};
}

// One facet for each source and each point of the axes that aren't drawn.
std::vector<Facet> Split(const StudyResults& study, const Quantity& quantity,
                         const AxisValues* x, const AxisValues* y) {
  std::map<std::tuple<const Source*, Params, std::string>, size_t> positions;
  const auto is_drawn = [&](const Row& row) {
    return quantity.Of(row) &&
           !(y != nullptr && quantity.name() == "speedup" && row.IsBaseline());
  };
  std::set<std::string> drawn;
  for (const Row& row : study.rows) {
    if (is_drawn(row)) drawn.insert(row.id().variant);
  }
  // A declared panel has a title of its own.
  const bool name_variant =
      drawn.size() > 1 || study.info.presentation.panels.empty();
  std::vector<Facet> facets;
  for (const Row& row : study.rows) {
    const bool is_void = row.IsVoid(quantity.name());
    if (!is_drawn(row) && !is_void) continue;
    Params rest;
    if (x != nullptr) {
      rest = row.id().params;
      rest.erase(x->name);
    }
    if (y != nullptr) rest.erase(y->name);
    const std::string variant = y != nullptr ? row.id().variant : "";
    const auto [position, is_new] =
        positions.emplace(std::tuple(row.source, rest, variant), facets.size());
    if (is_new) {
      facets.push_back(
          {JoinWords(
               {name_variant && y != nullptr ? SeriesName(study, variant) : "",
                PointWords(study, study.Varying(rest)),
                study.DeviceOf(*row.source)}),
           x});
    }
    Facet& facet = facets[position->second];
    (is_void ? facet.overloaded : facet.rows).push_back(&row);
  }
  return facets;
}

std::vector<Facet> Facets(const StudyResults& study, const Quantity& quantity,
                          const PlotAxes& layout) {
  std::vector<Facet> facets;
  for (const AxisValues* axis : layout.sweeps) {
    for (const Facet& facet : Split(study, quantity, axis, nullptr)) {
      Rows all = facet.rows;
      all.insert(all.end(), facet.overloaded.begin(), facet.overloaded.end());
      if (std::ranges::any_of(all, [&](const Row* row) {
            return row->id().params != all[0]->id().params;
          })) {
        facets.push_back(facet);
      }
    }
  }
  return facets.empty() ? Split(study, quantity, layout.x, layout.y) : facets;
}

// Those that have the quantity and the axis, so that all facets look alike.
Rows AllRows(const StudyResults& study, const Quantity& quantity,
             const AxisValues& axis) {
  Rows rows;
  for (const Row& row : study.rows) {
    if (quantity.Of(row) && row.id().params.contains(axis.name)) {
      rows.push_back(&row);
    }
  }
  return rows;
}

// Names a variant alone if none of its cases in the facet is drawn.
std::string OverloadNote(const StudyResults& study, const Facet& facet) {
  std::vector<std::string> names;
  for (const Row* row : facet.overloaded) {
    std::string name = VariantWords(study, row->id().variant);
    if (std::ranges::any_of(facet.rows, [&](const Row* drawn) {
          return drawn->id().variant == row->id().variant;
        })) {
      absl::StrAppend(&name, " (",
                      PointWords(study, study.Varying(row->id().params)), ")");
    }
    if (std::ranges::count(names, name) == 0) names.push_back(name);
  }
  return names.empty() ? "" : "Overloaded: " + absl::StrJoin(names, "; ");
}

void AddPanels(const StudyResults& study, const Quantity& quantity,
               const PlotAxes& layout, const Palette& palette, Figure& figure,
               bool& cut) {
  for (const Facet& facet : Facets(study, quantity, layout)) {
    const auto& [title, x, rows, overloaded] = facet;
    if (figure.panels.size() == PanelLimit(study)) {
      cut = true;
      return;
    }
    if (rows.empty()) {
      figure.panels.push_back({.y = quantity.scale()});
    } else if (!layout.against.empty()) {
      figure.panels.push_back(ScatterPanel(study, rows,
                                           Quantity(study, layout.against),
                                           quantity, palette, cut));
    } else if (layout.y != nullptr) {
      figure.panels.push_back(
          HeatPanel(study, rows, *x, *layout.y, quantity, cut));
    } else if (x != nullptr && SuitsLines(AllRows(study, quantity, *x), *x)) {
      figure.panels.push_back(
          LinePanel(study, rows, *x, quantity, palette, cut));
    } else {
      figure.panels.push_back(BarPanel(study, rows, x, quantity, palette, cut));
    }
    figure.panels.back().title = title;
    figure.panels.back().note = OverloadNote(study, facet);
  }
}

void AddPartsPanels(const StudyResults& study,
                    const std::vector<std::string>& parts, Figure& figure,
                    bool& cut) {
  for (const StudyResults::InRun& in_run : study.runs) {
    Rows rows;
    for (const Row& row : study.rows) {
      if (row.source == in_run.source) rows.push_back(&row);
    }
    Panel panel = PartsPanel(study, rows, parts, cut);
    panel.title = study.DeviceOf(*in_run.source);
    if (!panel.series.empty()) figure.panels.push_back(std::move(panel));
  }
}

// The panels that the study declares, as far as the runs have their cases.
void AddDeclaredPanels(const StudyResults& study, const Palette& palette,
                       Figure& figure, bool& cut,
                       std::vector<std::string>& warnings) {
  const std::vector<Presentation::Panel>& panels =
      study.info.presentation.panels;
  std::vector<Panel> unpaired;
  for (const Presentation::Panel& declared :
       absl::MakeConstSpan(panels).subspan(0, kMaxPanels)) {
    const absl::StatusOr<Rows> rows = Select(study, SelectorOf(declared));
    if (!rows.ok()) {
      warnings.push_back(absl::StrCat(
          study.Title(), ": a panel is left out: ", rows.status().message()));
      continue;
    }
    StudyResults subset = study.With(*rows);
    const auto axis = [&](const std::string& name) -> const AxisValues* {
      const auto found =
          std::ranges::find(subset.axes, name, &AxisValues::name);
      return found != subset.axes.end() && found->everywhere ? &*found
                                                             : nullptr;
    };
    PlotAxes layout = {
        axis(declared.x), axis(declared.rows), {}, declared.against};
    if (!declared.x.empty() && (layout.x == nullptr || !layout.x->Varies())) {
      continue;
    }
    if (layout.x == nullptr ||
        (layout.y != nullptr &&
         !(IsContinuous(*layout.x) && IsContinuous(*layout.y)) &&
         (layout.x->numeric || layout.y->numeric))) {
      layout.y = nullptr;
    }
    const size_t first = figure.panels.size();
    if (declared.parts.empty()) {
      AddPanels(subset, Quantity(subset, declared.y), layout, palette, figure,
                cut);
    } else {
      AddPartsPanels(subset, declared.parts, figure, cut);
    }
    for (size_t i = first; i < figure.panels.size(); ++i) {
      figure.panels[i].title =
          JoinWords({declared.title, figure.panels[i].title});
    }
    // Otherwise a panel that one run lacks would split all later pairs.
    if ((figure.panels.size() - first) % study.runs.size() != 0) {
      const auto own = figure.panels.begin() + static_cast<ptrdiff_t>(first);
      unpaired.insert(unpaired.end(), own, figure.panels.end());
      figure.panels.resize(first);
    }
  }
  figure.panels.insert(figure.panels.end(), unpaired.begin(), unpaired.end());
  cut |= figure.panels.size() > PanelLimit(study);
  figure.panels.resize(std::min(figure.panels.size(), PanelLimit(study)));
}

// Two runs belong side by side. Otherwise bars stand alone, since a row is as
// tall as its tallest panel.
int ColumnsFor(const StudyResults& study, const std::vector<Panel>& panels) {
  if (panels.size() == 1) return 1;
  if (study.runs.size() == 2) return 2;
  if (std::ranges::count(panels, Panel::Kind::kBars, &Panel::kind) > 0) {
    return 1;
  }
  return panels.size() == 3 ? 3 : 2;
}

// `subject` says what is drawn.
std::string Caption(const StudyResults& study, const Figure& figure,
                    const std::string& subject, bool cut) {
  bool intervals = false;
  bool floors = false;
  bool has_ratio_map = false;
  for (const Panel& panel : figure.panels) {
    has_ratio_map |= panel.kind == Panel::Kind::kHeat && panel.ratio;
    for (const Series& series : panel.series) {
      floors |= series.floor;
      for (const Mark& mark : series.marks) {
        intervals |= mark.interval && mark.interval->low < mark.interval->high;
      }
    }
  }
  std::string caption = absl::StrCat(
      study.Title(), ": ", subject,
      study.runs.size() == 1 ? " on " + study.runs[0].source->device : "", ".");
  if (intervals) {
    caption +=
        " Whiskers are 95% intervals, and may be smaller than the markers.";
  }
  if (std::ranges::count(figure.panels, Panel::Kind::kScatter, &Panel::kind) >
      0) {
    caption += " On the diagonal, the two are equal.";
  }
  if (floors) {
    caption +=
        " A dashed line is a floor: the time of bare kernels or copies with "
        "the same traffic.";
  }
  if (has_ratio_map) caption += " A number in brackets is inconclusive.";
  caption += OverloadCaption(figure);
  caption += UnlessShown(study);
  if (cut) caption += " Only some of the cases fit; the table has all of them.";
  return caption;
}

}  // namespace

std::string UnlessShown(const StudyResults& study) {
  const Params& centre = study.info.presentation.centre;
  return centre.empty()
             ? ""
             : absl::StrCat(
                   " Unless the figure says otherwise, the cases have ",
                   ToString(centre), ".");
}

std::string HeadingOf(const StudyResults& study, const Figure& figure) {
  std::set<std::string> shown;  // The names of series and of bars.
  bool has_speedups = false;
  const std::string speedup =
      MetricInfo("speedup", study.info.presentation).label;
  for (const Panel& panel : figure.panels) {
    for (const Scale* scale : {&panel.x, &panel.y, &panel.colour}) {
      has_speedups |= scale->label == speedup;
    }
    for (const Series& series : panel.series) shown.insert(series.name);
    for (const auto& [place, name] : panel.y.ticks) shown.insert(name);
    if (panel.level) shown.insert(panel.level->text);
  }
  std::set<std::string> baselines;
  for (const Row& row : study.rows) {
    if (row.result->baseline.empty() || row.IsBaseline()) continue;
    const std::string name = SeriesName(study, row.result->baseline);
    if (has_speedups || shown.contains(name)) baselines.insert(name);
  }
  std::vector<std::string> sentences;
  if (const std::string language = OnlyLanguage(study); !language.empty()) {
    sentences.push_back(absl::StrCat("Every case is in ", language, "."));
  }
  if (!baselines.empty()) {
    sentences.push_back(
        absl::StrCat("Baseline: ", absl::StrJoin(baselines, " or "), "."));
  }
  return absl::StrJoin(sentences, " ");
}

std::vector<Panel> DeclaredPanels(const StudyResults& study,
                                  const Palette& palette) {
  Figure figure;
  bool cut = false;
  std::vector<std::string> warnings;  // The study's own figure gives them.
  AddDeclaredPanels(study, palette, figure, cut, warnings);
  return figure.panels;
}

std::string OverloadCaption(const Figure& figure) {
  return std::ranges::all_of(
             figure.panels,
             [](const Panel& panel) { return panel.note.empty(); })
             ? ""
             : absl::StrCat(
                   " An overloaded case has no mark: ", kOverloadMeaning, ".");
}

std::optional<Figure> StudyFigure(const StudyResults& study,
                                  const Palette& palette,
                                  std::vector<std::string>& warnings) {
  const Presentation::Figure& declared = study.info.presentation.figure;
  const PlotAxes layout = ChooseLayout(study);
  Figure figure = {study.Stem()};
  bool cut = false;
  AddDeclaredPanels(study, palette, figure, cut, warnings);
  if (!figure.panels.empty()) {
    figure.columns = ColumnsFor(study, figure.panels);
    figure.caption = Caption(study, figure, "as measured", cut);
    figure.heading = HeadingOf(study, figure);
    return figure;
  }
  Quantity quantity(study, declared.y);
  AddPanels(study, quantity, layout, palette, figure, cut);
  if (figure.panels.empty()) {
    quantity = Quantity(study, "time");
    AddPanels(study, quantity, layout, palette, figure, cut);
    if (figure.panels.empty()) return std::nullopt;
    warnings.push_back(absl::StrCat(study.Title(), ": no case has \"",
                                    declared.y,
                                    "\", so the figure shows time"));
  }
  if (!declared.x.empty() &&
      std::ranges::count(study.axes, declared.x, &AxisValues::name) == 0) {
    warnings.push_back(absl::StrCat(study.Title(), ": the figure's x, \"",
                                    declared.x, "\", is not an axis"));
  }

  const size_t count = figure.panels.size();
  const bool bars =
      std::ranges::count(figure.panels, Panel::Kind::kBars, &Panel::kind) > 0;
  const bool compared = std::ranges::any_of(study.rows, [](const Row& row) {
    return row.speedup && !row.IsBaseline();
  });
  if (compared && count <= kMaxPairedPanels && quantity.name() != "speedup") {
    AddPanels(study, Quantity(study, "speedup"), layout, palette, figure, cut);
  }
  // Bars need room for their names, and two runs belong side by side.
  const bool wide = bars || study.runs.size() == 2;
  figure.columns = !wide && (count == 3 || count > kMaxPairedPanels) ? 3 : 2;
  if (figure.panels.size() == 1) figure.columns = 1;
  const bool paired = figure.panels.size() > count;
  figure.caption =
      Caption(study, figure,
              quantity.scale().label + (paired ? " and speed-up" : ""), cut);
  figure.heading = HeadingOf(study, figure);
  return figure;
}

}  // namespace streamlab::analysis
