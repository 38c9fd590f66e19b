#include "common/trace/processes.h"

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

namespace streamlab {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(DeviceOperation, start_ns, end_ns,
                                   correlation, bytes, stream, name, share,
                                   kind, pageable, communicates)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(HostCall, start_ns, end_ns, correlation,
                                   thread, name, kind)

Json PackTrace(const Trace& trace) {
  Json processes = Json::array();
  for (const Timeline& timeline : trace.processes) {
    processes.push_back({{"names", timeline.names.texts()},
                         {"operations", timeline.operations},
                         {"calls", timeline.calls}});
  }
  return {{"processes", std::move(processes)}, {"dropped", trace.dropped}};
}

void AddPackedTrace(const Json& packed, Trace& trace) {
  for (const Json& process : packed.at("processes")) {
    Timeline& timeline = trace.processes.emplace_back();
    for (const Json& name : process.at("names")) {
      timeline.names.Add(name.get<std::string>());
    }
    process.at("operations").get_to(timeline.operations);
    process.at("calls").get_to(timeline.calls);
  }
  trace.dropped += packed.at("dropped").get<int64_t>();
}

Timeline JoinProcesses(const Trace& trace) {
  using Numbers = std::map<std::pair<int64_t, int32_t>, int32_t>;
  int64_t process = 0;
  const auto number = [&](Numbers& numbers, int32_t id) {
    return numbers.try_emplace({process, id}, numbers.size()).first->second;
  };
  Numbers streams;
  Numbers threads;
  Timeline joined = {.default_stream = number(streams, kDefaultStreamId),
                     .compiled = true};
  for (const Timeline& timeline : trace.processes) {
    const auto add = [&](auto record, auto& records) -> auto& {
      record.name = joined.names.Add(timeline.names[record.name]);
      // Each process counts its own correlations, in 32 bits.
      if (record.correlation != 0) record.correlation += process << 32;
      return records.emplace_back(record);
    };
    for (const DeviceOperation& operation : timeline.operations) {
      add(operation, joined.operations).stream =
          number(streams, operation.stream);
    }
    for (const HostCall& call : timeline.calls) {
      add(call, joined.calls).thread = number(threads, call.thread);
    }
    ++process;
  }
  if (trace.step) joined.steps = {*trace.step};
  joined.Sort();
  return joined;
}

}  // namespace streamlab
