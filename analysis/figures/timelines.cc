#include "analysis/figures/timelines.h"

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "analysis/figures/panels.h"
#include "analysis/figures/study_figure.h"
#include "analysis/text/units.h"
#include "analysis/text/words.h"
#include "common/base/format.h"
#include "common/presentation/columns.h"
#include "common/presentation/selector.h"

namespace streamlab::analysis {
namespace {

constexpr size_t kMaxLanes = 24;
constexpr size_t kMaxSpans = 400;

constexpr double kLongestUs = 1e15;

// The longest timeline over the shortest.
constexpr double kMostOnOneScale = 5;

// Paul Tol's light colours, which no variant has.
Style SpanStyle(const std::string& kind) {
  if (kind == "kernel") return {"#44BB99"};
  if (kind == "upload") return {"#77AADD"};
  return {kind == "download" ? "#EE8866" : "#BBBBBB"};
}

std::string TitleOf(const StudyResults& study, const Row& row) {
  return JoinWords({SeriesName(study, row.id().variant),
                    PointWords(study, study.OffCentre(row.id().params)),
                    study.DeviceOf(*row.source)});
}

absl::Span<const Span> SpansOf(const Row& row) {
  return absl::MakeConstSpan(row.trace->timeline).subspan(0, kMaxSpans);
}

// How far a case's timeline goes.
struct Extent {
  double end_us = 0;
  double operations = 0;  // Of the whole case.
  bool is_start = false;  // Whether later operations are missing.
};

Extent StreamExtent(const Row& row) {
  const absl::Span<const Span> spans = SpansOf(row);
  const double operations = row.Metric("records").value_or(0);
  return {std::ranges::max(spans, {}, &Span::end_us).end_us, operations,
          operations > static_cast<double>(spans.size())};
}

Extent BlockExtent(const Row& row) {
  const auto blocks =
      absl::MakeConstSpan(row.result->blocks).subspan(0, kMaxSpans);
  return {std::ranges::max(blocks, {}, &Block::end_us).end_us};
}

// Where a common scale ends. A timeline that lacks its later operations would
// seem to have finished, so the scale stops there, unless all lack the same.
double CommonEndUs(const std::vector<Extent>& extents) {
  double longest = 0;
  double shortest_start = kLongestUs;
  bool alike = true;
  for (const Extent& extent : extents) {
    longest = std::max(longest, extent.end_us);
    if (extent.is_start) {
      shortest_start = std::min(shortest_start, extent.end_us);
    }
    alike &= extent.operations == extents[0].operations;
  }
  return std::clamp(alike ? longest : std::min(longest, shortest_start), 1e-3,
                    kLongestUs);
}

using Painter = Panel (*)(const StudyResults&, const Row&, double end_us,
                          bool& cut);

std::vector<Panel> OnCommonScales(const StudyResults& study, Rows rows,
                                  Extent (*extent_of)(const Row&),
                                  Painter paint, bool& cut) {
  // Timelines explain, and one card's is enough for that.
  rows.erase(std::ranges::unique(rows, {}, &Row::id).begin(), rows.end());
  cut |= rows.size() > kMaxPanels;
  rows.resize(std::min(rows.size(), kMaxPanels));
  std::vector<Extent> all;
  std::map<Params, std::vector<Extent>> by_point;
  for (const Row* row : rows) {
    by_point[row->id().params].push_back(all.emplace_back(extent_of(*row)));
  }
  const bool together = std::ranges::all_of(all, [&](const Extent& extent) {
    return CommonEndUs(all) <= kMostOnOneScale * extent.end_us;
  });
  std::vector<Panel> panels;
  for (const Row* row : rows) {
    panels.push_back(
        paint(study, *row,
              CommonEndUs(together ? all : by_point[row->id().params]), cut));
    panels.back().y.range = {0, panels.back().y.ticks.back().first};
    panels.back().row_inches = 0.15;
  }
  return panels;
}

Panel StreamPanel(const StudyResults& study, const Row& row, double end_us,
                  bool& cut) {
  const absl::Span<const Span> spans = SpansOf(row);
  const Unit unit = ChooseUnit({"time", "ms"}, end_us / 1e3);
  const auto scaled = [&](double us) {
    return std::clamp(us, 0.0, end_us) / 1e3 * unit.factor;
  };
  Panel panel = {
      .kind = Panel::Kind::kTimeline,
      .x = {.label = unit.label, .range = Interval{0, scaled(end_us)}}};

  std::map<std::pair<int, int>, double> lanes;
  for (const Span& span : spans) lanes[{span.process, span.stream}];
  const bool processes =
      lanes.begin()->first.first != lanes.rbegin()->first.first;
  if (lanes.size() > kMaxLanes) {
    lanes.erase(std::next(lanes.begin(), kMaxLanes), lanes.end());
    cut = true;
  }
  for (auto& [lane, place] : lanes) {
    place = static_cast<double>(panel.y.ticks.size());
    panel.y.ticks.emplace_back(
        place, absl::StrCat(
                   processes ? absl::StrCat("process ", lane.first, ", ") : "",
                   "stream ", lane.second));
  }
  std::map<std::string, std::vector<Mark>> kinds;
  for (const Span& span : spans) {
    if (const auto lane = lanes.find({span.process, span.stream});
        lane != lanes.end() && span.start_us <= end_us) {
      kinds[span.kind].push_back(
          {.y = lane->second,
           .interval = Interval{scaled(span.start_us), scaled(span.end_us)}});
    }
  }
  for (const auto& [kind, marks] : kinds) {
    panel.series.push_back(
        {.name = kind, .style = SpanStyle(kind), .marks = marks});
  }

  std::vector<std::string> facts;
  const auto add_share = [&](const char* name) {
    if (const std::optional<double> share = row.Metric(name)) {
      facts.push_back(absl::StrCat(MetricInfo(name).label, " ",
                                   FormatMetric("fraction", *share)));
    }
  };
  // A pre-empted kernel's span would count as overlap with another process.
  if (row.Metric("processes").value_or(1) <= 1) add_share("overlap_fraction");
  add_share("idle_fraction");
  if (const Extent extent = StreamExtent(row); extent.end_us > end_us) {
    facts.push_back("only its start");
  } else if (extent.is_start) {
    facts.push_back(absl::StrCat("first ", spans.size(), " operations"));
  }
  if (row.median) facts.push_back(FormatMs(row.median->value) + " untraced");
  if (const double dropped = row.Metric("dropped_records").value_or(0);
      dropped > 0) {
    facts.push_back(absl::StrCat(dropped, " records dropped"));
  }
  panel.title = TitleOf(study, row);
  if (!facts.empty()) {
    absl::StrAppend(&panel.title, " (", JoinWords(facts), ")");
  }
  return panel;
}

// Blocks that share an SM at one time lie in lanes above each other.
Panel BlockPanel(const StudyResults& study, const Row& row, double end_us,
                 bool& cut) {
  constexpr const char* kColours[] = {"#77AADD", "#EE8866", "#44BB99",
                                      "#EEDD88", "#FFAABB", "#BBCC33",
                                      "#99DDFF", "#BBBBBB"};
  std::vector<Block> blocks = row.result->blocks;
  cut |= blocks.size() > kMaxSpans;
  blocks.resize(std::min(blocks.size(), kMaxSpans));
  const Unit unit = ChooseUnit({"time", "ms"}, end_us / 1e3);
  const auto scaled = [&](double us) {
    return std::clamp(us, 0.0, end_us) / 1e3 * unit.factor;
  };
  Panel panel = {
      .kind = Panel::Kind::kTimeline,
      .title = TitleOf(study, row),
      .x = {.label = unit.label, .range = Interval{0, scaled(end_us)}}};

  std::ranges::stable_sort(blocks, {}, [](const Block& block) {
    return std::pair(block.sm, block.start_us);
  });
  std::vector<Block> last_in_lane;
  std::map<std::string, std::vector<Mark>> kernels;
  for (const Block& block : blocks) {
    const size_t lane =
        std::ranges::find_if(last_in_lane,
                             [&](const Block& last) {
                               return last.sm == block.sm &&
                                      last.end_us <= block.start_us;
                             }) -
        last_in_lane.begin();
    if (lane == kMaxLanes) {
      cut = true;
      continue;
    }
    if (lane == last_in_lane.size()) {
      const bool first = lane == 0 || last_in_lane.back().sm != block.sm;
      panel.y.ticks.emplace_back(lane,
                                 first ? absl::StrCat("SM ", block.sm) : "");
      last_in_lane.emplace_back();
    }
    last_in_lane[lane] = block;
    kernels[block.kernel].push_back(
        {.y = static_cast<double>(lane),
         .interval = Interval{scaled(block.start_us), scaled(block.end_us)}});
  }
  for (const auto& [kernel, marks] : kernels) {
    panel.series.push_back(
        {.name = kernel,
         .style = {kColours[panel.series.size() % std::size(kColours)]},
         .marks = marks});
  }
  return panel;
}

Rows RowsOf(const StudyResults& study, const std::vector<std::string>& texts) {
  const std::vector<Selector> selectors = ValidSelectors(texts);
  Rows rows;
  for (const Row& row : study.rows) {
    if (selectors.empty() ||
        MatchesAny(selectors, row.id(), study.info.presentation.centre)) {
      rows.push_back(&row);
    }
  }
  return rows;
}

}  // namespace

std::vector<Panel> StreamPanels(const StudyResults& study, Rows rows,
                                bool& cut) {
  std::erase_if(rows, [](const Row* row) {
    return row->trace == nullptr || row->trace->timeline.empty();
  });
  return OnCommonScales(study, rows, StreamExtent, StreamPanel, cut);
}

std::vector<Panel> BlockPanels(const StudyResults& study, Rows rows,
                               bool& cut) {
  std::erase_if(rows, [](const Row* row) {
    return !row->median || row->result->blocks.empty();
  });
  return OnCommonScales(study, rows, BlockExtent, BlockPanel, cut);
}

std::optional<Figure> TimelineFigure(const StudyResults& study) {
  bool cut = false;
  Figure figure = {
      .stem = study.Stem() + ".timeline",
      .panels = StreamPanels(
          study, RowsOf(study, study.info.presentation.timelines), cut)};
  if (figure.panels.empty()) return std::nullopt;
  figure.caption = absl::StrCat(
      study.Title(),
      ": what ran beside what, in a separate tracing pass. Overlap is the "
      "share of the traced time with two or more operations running. Tracing "
      "slows launches, so gaps are longer than in the timed runs. No overlap "
      "is given for several processes: their kernels can seem to overlap when "
      "they only take turns.",
      UnlessShown(study), cut ? " Only some of the cases and lanes fit." : "");
  figure.heading = HeadingOf(study, figure);
  return figure;
}

std::optional<Figure> BlockTimelineFigure(const StudyResults& study) {
  const std::vector<std::string>& named =
      study.info.presentation.block_timelines;
  if (named.empty()) return std::nullopt;
  bool cut = false;
  Figure figure = {.stem = study.Stem() + ".blocks",
                   .panels = BlockPanels(study, RowsOf(study, named), cut)};
  if (figure.panels.empty()) return std::nullopt;
  figure.caption = absl::StrCat(
      study.Title(),
      ": the blocks on a few SMs in one execution, by their own "
      "stamps. The lanes of an SM run at the same time.",
      UnlessShown(study), cut ? " Only some of the cases and lanes fit." : "");
  figure.heading = HeadingOf(study, figure);
  return figure;
}

}  // namespace streamlab::analysis
