#include "common/harness/measure/case_metrics.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "common/base/status_macros.h"
#include "common/harness/define/misuse.h"
#include "common/results/statistics.h"

namespace streamlab {
namespace {

// Sets each metric that is in any of `seen` to its median there.
void AddMedians(const std::vector<Metrics>& seen, Metrics& metrics) {
  std::map<std::string, std::vector<double>> values;
  for (const Metrics& once : seen) {
    for (const auto& [name, value] : once) values[name].push_back(value);
  }
  for (const auto& [name, all] : values) metrics[name] = Median(all);
}

}  // namespace

int64_t CountWork(const Schedule& schedule) {
  return std::ranges::count_if(schedule.operations(), &Operation::is_work);
}

void AddScheduleMetrics(const VariantDefinition& variant, Metrics& metrics) {
  for (const Schedule& schedule : variant.MakeSchedules()) {
    metrics["operations"] += static_cast<double>(CountWork(schedule));
    metrics["peak_device_bytes"] +=
        static_cast<double>(schedule.Bytes(Space::kDevice));
    metrics["peak_pinned_bytes"] +=
        static_cast<double>(schedule.Bytes(Space::kPinned));
    double& pageable_bytes = metrics["pageable_bytes"];
    for (const Operation& op : schedule.operations()) {
      if (op.kind != Operation::Kind::kCopy) continue;
      for (const Range& range : {op.work.reads[0], op.work.writes[0]}) {
        if (schedule.buffers()[range.buffer].space != Space::kPageable) {
          continue;
        }
        pageable_bytes += static_cast<double>(
            range.count * SizeOf(schedule.buffers()[range.buffer].type));
      }
    }
  }
}

void AddSampleMetrics(const VariantDefinition& variant,
                      const std::vector<Sample>& samples, Case& result) {
  std::vector<Metrics> seen;
  for (const Sample& sample : samples) {
    double cpu_ms = 0;
    for (const Timing& timing : sample) {
      seen.push_back(timing.metrics);
      cpu_ms += timing.cpu_ms;
    }
    if (cpu_ms > 0) seen.push_back({{"cpu_ms", cpu_ms}});
    if (!variant.has_schedule() || !variant.on_gpu() ||
        !variant.parts.empty()) {
      continue;
    }
    // The thread's clock also runs for a moment before and after the sample.
    const auto threads = static_cast<double>(sample.size());
    seen.push_back(
        {{"issue_ms",
          std::ranges::max_element(sample, {}, &Timing::issue_ms)->issue_ms},
         {"host_ms",
          std::ranges::max_element(sample, {}, &Timing::host_ms)->host_ms},
         {"busy_cores", std::min(threads, cpu_ms / WallMs(sample))}});
  }
  AddMedians(seen, result.metrics);
  const Timing& last = samples.back()[0];
  result.labels.insert(last.labels.begin(), last.labels.end());
  result.curve = last.curve;
}

void AddFloorMetrics(const Floor& floor, double floor_ms, int64_t operations,
                     const std::optional<Ceilings>& ceilings, Case& result) {
  const bool is_bus = floor.resource == Floor::Resource::kBus;
  result.labels["floor"] = is_bus ? "bus" : "memory";
  result.metrics["floor_ms"] = floor_ms;
  result.metrics["floor_operations"] = static_cast<double>(operations);
  if (!ceilings) return;
  result.metrics["ceiling_ms"] =
      static_cast<double>(floor.bytes) / 1e6 /
      (is_bus ? ceilings->two_way_gb_per_s : ceilings->device_copy_gb_per_s);
  if (floor.flops == 0) return;
  const double arithmetic_ms =
      floor.flops / 1e9 / ceilings->arithmetic_tflop_per_s;
  result.metrics["arithmetic_ms"] = arithmetic_ms;
  if (arithmetic_ms > floor_ms) {
    result.labels["floor"] = "arithmetic";
    result.metrics["floor_ms"] = result.metrics["ceiling_ms"] = arithmetic_ms;
  }
}

absl::Status Probe(const VariantDefinition& variant, Trial& trial,
                   Case& result) {
  constexpr int kProbeRuns = 5;
  if (!variant.probe) return absl::OkStatus();
  std::vector<Metrics> seen;
  for (int i = 0; i < kProbeRuns; ++i) {
    const StudyScope scope(variant.where);
    ASSIGN_OR_RETURN(Observation observation, trial.RunAndProbe(variant));
    seen.push_back(std::move(observation.metrics));
    result.blocks = std::move(observation.blocks);
  }
  AddMedians(seen, result.metrics);
  return absl::OkStatus();
}

}  // namespace streamlab
