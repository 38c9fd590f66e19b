#include "analysis/commands/diagnose/timeline_picture.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/base/format.h"
#include "common/diagnosis/what_if.h"
#include "common/timeline/simulator.h"

namespace streamlab::analysis {
namespace {

using diagnosis::Action;

constexpr int kLeft = 130;
constexpr int kPlotWidth = 760;
constexpr int kLaneHeight = 16;
constexpr size_t kMostLanes = 14;
constexpr int kMostPredictions = 2;

// Later inks cover earlier ones.
enum Ink : uint8_t {
  kNoInk,
  kHostInk,
  kWaitInk,
  kKernelInk,
  kUploadInk,
  kDownloadInk,
  kCommunicationInk,
  kMigrationInk,
  kFaultInk,
  kInkCount
};
constexpr std::pair<const char*, const char*> kInks[kInkCount] = {
    {},
    {"#777777", "host busy"},
    {"#dddddd", "host waits"},
    {"#0072b2", "kernel"},
    {"#009e73", "upload"},
    {"#e69f00", "download"},
    {"#cc79a7", "communication"},
    {"#56b4e9", "migration"},
    {"#d7191c", "at fault"}};

Ink InkOf(const DeviceOperation& operation) {
  if (operation.communicates) return kCommunicationInk;
  if (!operation.uses_bus()) return kKernelInk;
  return operation.kind == DeviceOperation::Kind::kUpload ? kUploadInk
                                                          : kDownloadInk;
}

struct Bar {
  int lane;
  double start_ns;  // From the step's start.
  double end_ns;
  Ink ink;
  bool at_fault = false;
};

struct TimelinePanel {
  // Lanes past the limit share the last.
  int Lane(int order, int64_t id, const std::string& label) {
    if (lanes.size() >= kMostLanes && !lanes.contains({order, id})) {
      return lanes.try_emplace({INT32_MAX, 0}, lanes.size(), "the rest")
          .first->second.first;
    }
    return lanes.try_emplace({order, id}, lanes.size(), label)
        .first->second.first;
  }
  int HostLane(int32_t thread) {
    return Lane(0, thread, absl::StrCat("host thread ", thread));
  }
  int StreamLane(int32_t stream, Ink moved = kNoInk) {
    return Lane(1, int64_t{stream} * kInkCount + moved,
                moved == kNoInk
                    ? absl::StrCat("stream ", stream)
                    : absl::StrCat(kInks[moved].second, "s of ", stream));
  }

  std::string title;
  std::map<std::pair<int, int64_t>, std::pair<int, std::string>>
      lanes;  // In their order on the page.
  std::vector<Bar> bars;
};

// The indices of the actions to draw: those of the middle step, up to a limit.
std::pair<int32_t, int32_t> ActionsToDraw(const diagnosis::History& history) {
  constexpr int32_t kMostActions = 200'000;
  const auto first_at = [&](int64_t time_ns) {
    return static_cast<int32_t>(
        std::ranges::lower_bound(history.actions, time_ns, {}, &Action::at_ns) -
        history.actions.begin());
  };
  const Period step = history.steps[history.steps.size() / 2];
  const int32_t first = first_at(step.start_ns);
  const int32_t last = first_at(step.end_ns + (history.marked ? 0 : 1));
  if (first == last) {
    return {0, std::min(kMostActions,
                        static_cast<int32_t>(history.actions.size()))};
  }
  return {first, std::min(last, first + kMostActions)};
}

TimelinePanel TracedPanel(const Timeline& timeline,
                          const diagnosis::Diagnosis& found) {
  const diagnosis::History& history = found.history;
  const auto [first, last] = ActionsToDraw(history);
  const diagnosis::Finding& finding = found.findings[found.warm ? 1 : 0];
  TimelinePanel panel = {absl::StrCat(
      found.warm ? "As traced, without the cold start: " : "As traced: ",
      FormatMs(found.WarmStepMs()), " a step")};
  const Action& opening = history.actions[first];
  const int64_t origin_ns = std::max(
      opening.at_ns - static_cast<int64_t>(opening.launch_ns + opening.work_ns),
      std::min(opening.at_ns,
               history.steps[history.steps.size() / 2].start_ns));
  const auto add = [&](int lane, Period period, Ink ink, bool at_fault) {
    panel.bars.push_back(
        {lane, static_cast<double>(period.start_ns - origin_ns),
         static_cast<double>(period.end_ns - origin_ns), ink, at_fault});
  };
  for (int32_t index = first; index < last; ++index) {
    const Action& action = history.actions[index];
    const bool at_fault =
        std::ranges::binary_search(finding.evidence.actions, index);
    const bool of_work = finding.cause == diagnosis::Cause::kHostWork;
    const int host = panel.HostLane(action.thread);
    add(host,
        {action.at_ns - static_cast<int64_t>(action.launch_ns + action.work_ns),
         action.at_ns},
        kHostInk, at_fault && of_work);
    if (action.call != kNoIndex) {
      const bool waits = action.role == Action::Role::kSync ||
                         action.role == Action::Role::kClosingSync ||
                         action.role == Action::Role::kCopyReturn;
      add(host, timeline.calls[action.call], waits ? kWaitInk : kHostInk,
          at_fault && !of_work);
    }
    if (action.role == Action::Role::kOperation) {
      const DeviceOperation& operation = timeline.operations[action.operation];
      add(panel.StreamLane(operation.stream), operation, InkOf(operation),
          at_fault && !of_work && finding.cause != diagnosis::Cause::kLaunches);
    }
  }
  const Period step = history.steps[history.steps.size() / 2];
  for (const DeviceOperation& operation : timeline.operations) {
    if (operation.kind == DeviceOperation::Kind::kMigration &&
        operation.end_ns > origin_ns && operation.start_ns < step.end_ns) {
      add(panel.Lane(2, 0, "managed memory"), operation, kMigrationInk,
          finding.cause == diagnosis::Cause::kMigrations);
    }
  }
  return panel;
}

TimelinePanel PredictedPanel(const Timeline& timeline,
                             const diagnosis::Diagnosis& found,
                             const diagnosis::Changes& changes,
                             std::string title) {
  const SimulatedProgram program =
      MakeProgram(timeline, found.history, found.bus.likely, changes);
  const Simulation simulation = Simulate(program);
  const auto [first, last] = ActionsToDraw(found.history);
  TimelinePanel panel = {std::move(title)};
  std::vector<double> clocks_ns(found.history.threads.size());
  double origin_ns = 0;
  for (int32_t index = 0; index < last; ++index) {
    const SimulatedTask& task = program.tasks[index];
    const auto [start_ns, end_ns] = simulation.tasks[index];
    double& clock_ns = clocks_ns[task.thread];
    if (index == first) origin_ns = clock_ns;
    const auto add = [&](int lane, double from_ns, double to_ns, Ink ink) {
      if (to_ns > from_ns) {
        panel.bars.push_back(
            {lane, from_ns - origin_ns, to_ns - origin_ns, ink});
      }
    };
    const bool waits = task.kind == SimulatedTask::Kind::kHostWait;
    if (index >= first) {
      add(panel.HostLane(task.thread), clock_ns, clock_ns + task.host_ns,
          kHostInk);
      if (waits) {
        add(panel.HostLane(task.thread), start_ns, end_ns, kWaitInk);
      } else {
        const DeviceOperation& operation =
            timeline.operations[found.history.actions[index].operation];
        const bool moved =
            changes.overlap_copies && diagnosis::IsBulkCopy(operation);
        add(panel.StreamLane(operation.stream,
                             moved ? InkOf(operation) : kNoInk),
            start_ns, end_ns, InkOf(operation));
      }
    }
    clock_ns = waits ? end_ns : clock_ns + task.host_ns;
  }
  return panel;
}

std::string SvgText(int x, int y, std::string_view text,
                    std::string_view more = "") {
  return absl::StrFormat("<text x=\"%d\" y=\"%d\"%s>%s</text>\n", x, y, more,
                         text);
}

std::string SvgBox(int x, int y, int width, int height, const char* colour) {
  return absl::StrFormat(
      "<rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\" fill=\"%s\"/>\n", x,
      y, width, height, colour);
}

// Bars are drawn to whole pixels, so that their number doesn't matter. A fault
// is a stripe along the bottom of its bar. Moves `y` below the panel.
std::string DrawPanel(const TimelinePanel& panel, double axis_ns, int& y) {
  using Pixels = std::array<Ink, kPlotWidth>;
  std::vector<std::array<Pixels, 2>> rows(panel.lanes.size());
  const auto pixel = [&](double ns) {
    return static_cast<int>(
        std::clamp(ns / axis_ns * kPlotWidth, 0.0, kPlotWidth - 1.0));
  };
  for (const Bar& bar : panel.bars) {
    for (int x = pixel(bar.start_ns); x <= pixel(bar.end_ns); ++x) {
      rows[bar.lane][0][x] = std::max(rows[bar.lane][0][x], bar.ink);
      if (bar.at_fault) rows[bar.lane][1][x] = kFaultInk;
    }
  }
  std::string svg = SvgText(0, y + 14, panel.title, " font-weight=\"bold\"");
  y += 22;
  for (const auto& [order, lane] : panel.lanes) {
    svg += SvgText(kLeft - 8, y + 11, lane.second, " text-anchor=\"end\"");
    for (const int layer : {0, 1}) {
      const Pixels& row = rows[lane.first][layer];
      for (int x = 0, end = 0; x < kPlotWidth; x = end) {
        while (end < kPlotWidth && row[end] == row[x]) ++end;
        if (row[x] != kNoInk) {
          svg += SvgBox(kLeft + x, y + 9 * layer, end - x, 13 - 9 * layer,
                        kInks[row[x]].first);
        }
      }
    }
    y += kLaneHeight;
  }
  y += 8;
  return svg;
}

std::string DrawAxis(double axis_ns, int& y) {
  const double power = std::pow(10, std::floor(std::log10(axis_ns / 2)));
  const double tick_ns = power * (axis_ns / power > 10 ? 2 : 1);
  std::string svg = SvgBox(kLeft, y, kPlotWidth, 1, "#000000");
  for (int tick = 0; tick * tick_ns <= axis_ns; ++tick) {
    const int x =
        kLeft + static_cast<int>(tick * tick_ns / axis_ns * kPlotWidth);
    absl::StrAppend(
        &svg, SvgBox(x, y, 1, 5, "#000000"),
        SvgText(x, y + 18, tick == 0 ? "0" : FormatMs(tick * tick_ns / 1e6),
                " text-anchor=\"middle\""));
  }
  y += 32;
  for (int ink = kHostInk; ink < kInkCount; ++ink) {
    const int x = 10 + (ink - kHostInk) * 115;
    absl::StrAppend(&svg, SvgBox(x, y, 14, 12, kInks[ink].first),
                    SvgText(x + 19, y + 11, kInks[ink].second));
  }
  y += 18;
  return svg;
}

}  // namespace

std::string DrawTimelines(const Timeline& traced,
                          const diagnosis::Diagnosis& found) {
  const Timeline& timeline = found.warm ? *found.warm : traced;
  std::vector<TimelinePanel> panels = {TracedPanel(timeline, found)};
  for (const diagnosis::Finding& finding : found.findings) {
    if (!finding.after || panels.size() > kMostPredictions) continue;
    panels.push_back(
        PredictedPanel(timeline, found, finding.changes,
                       absl::StrCat("Predicted after ", finding.cure, ": ",
                                    FormatMs(finding.after->ms))));
  }
  if (panels.size() == 1) {
    panels.push_back(PredictedPanel(
        timeline, found, {},
        "Predicted with no profiler: " + FormatMs(found.step_ms)));
  }
  double axis_ns = 1000;
  for (const TimelinePanel& panel : panels) {
    for (const Bar& bar : panel.bars) axis_ns = std::max(axis_ns, bar.end_ns);
  }
  int y = 0;
  std::string body;
  for (const TimelinePanel& panel : panels) {
    body += DrawPanel(panel, axis_ns, y);
  }
  body += DrawAxis(axis_ns, y);
  return absl::StrFormat(
      "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 %d %d\" "
      "font-family=\"sans-serif\" font-size=\"12\" "
      "shape-rendering=\"crispEdges\">\n%s</svg>\n",
      kLeft + kPlotWidth + 30, y, body);
}

}  // namespace streamlab::analysis
