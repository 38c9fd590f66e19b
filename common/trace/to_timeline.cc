#include "common/trace/to_timeline.h"

#include <cstdint>
#include <map>
#include <string_view>
#include <utility>

namespace streamlab {
namespace {

DeviceOperation::Kind KindOfActivity(std::string_view kind) {
  using enum DeviceOperation::Kind;
  if (kind == "kernel") return kKernel;
  if (kind == "upload") return kUpload;
  if (kind == "download") return kDownload;
  return kind == "memset" ? kMemset : kDeviceCopy;
}

// Each process counts its own correlations, in 32 bits.
int64_t Correlation(int process, int64_t own) {
  return own == 0 ? 0 : (int64_t{process} << 32) + own;
}

}  // namespace

Timeline ToTimeline(const Trace& trace) {
  using Numbers = std::map<std::pair<int, int64_t>, int32_t>;
  const auto number = [](Numbers& numbers, int process, int64_t id) {
    return numbers.try_emplace({process, id}, numbers.size()).first->second;
  };
  Numbers streams;
  Numbers threads;
  Timeline timeline = {.default_stream = number(streams, 0, kDefaultStreamId),
                       .compiled = true};
  for (const Activity& activity : trace.activities) {
    timeline.operations.push_back(
        {{activity.start_ns, activity.end_ns},
         Correlation(activity.process, activity.correlation),
         activity.bytes,
         number(streams, activity.process, activity.stream),
         timeline.names.Add(activity.name),
         activity.share,
         KindOfActivity(activity.kind),
         activity.pageable});
  }
  for (const TracedCall& call : trace.calls) {
    timeline.calls.push_back({{call.start_ns, call.end_ns},
                              Correlation(call.process, call.correlation),
                              number(threads, call.process, call.thread),
                              timeline.names.Add(call.name),
                              KindOfCall(call.name)});
  }
  if (trace.step) timeline.steps = {*trace.step};
  timeline.Sort();
  return timeline;
}

}  // namespace streamlab
