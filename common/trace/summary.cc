#include "common/trace/summary.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "common/diagnosis/breakdown.h"
#include "common/diagnosis/bus.h"
#include "common/timeline/occupancy.h"
#include "common/trace/to_timeline.h"

namespace streamlab {
namespace {

constexpr size_t kMaxTimelineSpans = 400;

struct Placed {
  Span span;
  const Activity* activity;
};

// By start, with times from the first and lanes numbered in order of first use.
std::vector<Placed> Place(const Trace& trace) {
  std::vector<Placed> placed;
  placed.reserve(trace.activities.size());
  for (const Activity& activity : trace.activities) {
    placed.push_back({.activity = &activity});
  }
  std::ranges::stable_sort(
      placed, {}, [](const Placed& p) { return p.activity->start_ns; });
  std::map<int, int> processes;
  std::map<int, std::map<int64_t, int>> streams;
  for (auto& [span, activity] : placed) {
    const auto since_first_us = [&](int64_t ns) {
      return static_cast<double>(ns - placed[0].activity->start_ns) / 1e3;
    };
    auto& lanes = streams[activity->process];
    span = {
        .process = processes.try_emplace(activity->process, processes.size())
                       .first->second,
        .stream =
            lanes.try_emplace(activity->stream, lanes.size()).first->second,
        .kind = activity->kind,
        .start_us = since_first_us(activity->start_ns),
        .end_us = since_first_us(activity->end_ns)};
  }
  return placed;
}

// How many things of each sort are running, or the change in that.
struct Occupancy {
  int kernels = 0;
  int filling_kernels = 0;
  int copies = 0;
};

void AddShares(const std::vector<Placed>& placed, Metrics& metrics) {
  std::map<double, Occupancy> changes;
  for (const auto& [span, activity] : placed) {
    for (const auto& [time, step] :
         {std::pair(span.start_us, 1), {span.end_us, -1}}) {
      const bool is_copy = span.kind != "kernel" && span.kind != "memset";
      (is_copy ? changes[time].copies : changes[time].kernels) += step;
      if (FillsCard(activity->share)) changes[time].filling_kernels += step;
    }
  }
  const double span_us = changes.rbegin()->first;
  metrics["span_ms"] = span_us / 1e3;
  Occupancy now;
  double since_us = 0;
  for (const auto& [time, change] : changes) {
    const double length_us = time - std::exchange(since_us, time);
    const auto add = [&](const char* share, bool holds) {
      metrics[share] += holds && length_us > 0 ? length_us / span_us : 0;
    };
    const bool idle = now.kernels + now.copies == 0 && length_us > 0;
    add("overlap_fraction", now.kernels + now.copies > 1);
    add("idle_fraction", idle);
    add("kernel_fraction", now.kernels > 0);
    add("copy_fraction", now.copies > 0);
    add("full_fraction", now.filling_kernels > 0);
    metrics["idle_gaps"] += idle ? 1 : 0;
    metrics["longest_idle_ms"] =
        std::max(metrics["longest_idle_ms"], idle ? length_us / 1e3 : 0);
    now = {now.kernels + change.kernels,
           now.filling_kernels + change.filling_kernels,
           now.copies + change.copies};
  }
}

}  // namespace

TraceSummary Summarize(const CaseId& id, const Trace& trace,
                       bool with_timeline) {
  const std::vector<Placed> placed = Place(trace);
  TraceSummary summary = {.id = id,
                          .metrics = {{"records", placed.size()},
                                      {"dropped_records", trace.dropped}}};
  if (placed.empty()) return summary;
  AddShares(placed, summary.metrics);
  const Timeline timeline = ToTimeline(trace);
  const diagnosis::Replay replay = diagnosis::MakeReplay(
      timeline, diagnosis::EstimateBus(timeline, std::nullopt).likely);
  summary.metrics.merge(ToMetrics(BreakDown(timeline, replay)));
  for (const auto& [span, activity] : placed) {
    summary.metrics["processes"] =
        std::max<double>(summary.metrics["processes"], span.process + 1);
    if (with_timeline && summary.timeline.size() < kMaxTimelineSpans) {
      summary.timeline.push_back(span);
    }
  }
  return summary;
}

}  // namespace streamlab
