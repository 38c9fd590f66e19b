#include "common/trace/summary.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <ranges>
#include <string>
#include <utility>
#include <vector>

#include "common/diagnosis/breakdown.h"
#include "common/diagnosis/bus.h"
#include "common/timeline/occupancy.h"
#include "common/trace/processes.h"

namespace streamlab {
namespace {

constexpr size_t kMaxTimelineSpans = 400;

double SinceUs(int64_t origin_ns, int64_t ns) {
  return static_cast<double>(ns - origin_ns) / 1e3;
}

// Returns the first operations as a run stores them. Times count from the
// first, and processes and streams are numbered in order of first use.
std::vector<Span> FirstSpans(const Trace& trace) {
  std::vector<std::pair<const Timeline*, const DeviceOperation*>> first;
  for (const Timeline& process : trace.processes) {
    for (const DeviceOperation& operation :
         process.operations | std::views::take(kMaxTimelineSpans)) {
      first.emplace_back(&process, &operation);
    }
  }
  std::ranges::stable_sort(
      first, {}, [](const auto& each) { return each.second->start_ns; });
  first.resize(std::min(first.size(), kMaxTimelineSpans));
  const int64_t origin_ns = first[0].second->start_ns;
  std::map<const Timeline*, int> processes;
  std::map<const Timeline*, std::map<int32_t, int>> streams;
  std::vector<Span> spans;
  for (const auto& [process, operation] : first) {
    auto& lanes = streams[process];
    spans.push_back(
        {.process =
             processes.try_emplace(process, processes.size()).first->second,
         .stream =
             lanes.try_emplace(operation->stream, lanes.size()).first->second,
         .kind = std::string(NameOf(operation->kind)),
         .start_us = SinceUs(origin_ns, operation->start_ns),
         .end_us = SinceUs(origin_ns, operation->end_ns)});
  }
  return spans;
}

// How many things of each sort are running, or the change in that.
struct Occupancy {
  int kernels = 0;
  int filling_kernels = 0;
  int copies = 0;
};

void AddShares(const Timeline& timeline, Metrics& metrics) {
  using enum DeviceOperation::Kind;
  const int64_t origin_ns = timeline.operations[0].start_ns;
  std::map<double, Occupancy> changes;
  for (const DeviceOperation& operation : timeline.operations) {
    const bool is_copy = operation.kind != kKernel && operation.kind != kMemset;
    for (const auto& [ns, step] :
         {std::pair(operation.start_ns, 1), {operation.end_ns, -1}}) {
      Occupancy& change = changes[SinceUs(origin_ns, ns)];
      (is_copy ? change.copies : change.kernels) += step;
      if (FillsCard(operation.share)) change.filling_kernels += step;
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
  const Timeline timeline = JoinProcesses(trace);
  TraceSummary summary = {.id = id,
                          .metrics = {{"records", timeline.operations.size()},
                                      {"dropped_records", trace.dropped}}};
  if (timeline.operations.empty()) return summary;
  AddShares(timeline, summary.metrics);
  const diagnosis::History history = diagnosis::MakeHistory(
      timeline, diagnosis::EstimateBus(timeline, std::nullopt).likely);
  summary.metrics.merge(ToMetrics(BreakDown(timeline, history)));
  summary.metrics["processes"] = static_cast<double>(std::ranges::count_if(
      trace.processes,
      [](const Timeline& process) { return !process.operations.empty(); }));
  if (with_timeline) summary.timeline = FirstSpans(trace);
  return summary;
}

}  // namespace streamlab
