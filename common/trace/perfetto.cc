#include "common/trace/perfetto.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/results/json.h"

namespace streamlab {
namespace {

// Perfetto keeps id 0 for the idle task, and wants threads' ids to be unique.
constexpr int kLanesPerProcess = 10'000;

class PerfettoWriter {
 public:
  explicit PerfettoWriter(int64_t origin_ns) : origin_ns_(origin_ns) {}

  // `sort` is that of the lane: "stream" or "thread".
  void Add(int process, const std::string& sort, int64_t lane, Period period,
           Json record) {
    const int pid = (process + 1) * kLanesPerProcess;
    auto& [lanes, counts] = processes_[process];
    if (lanes.empty()) {
      Name("process_name", pid, pid + 1, absl::StrCat("process ", process));
    }
    const auto [tid, is_new] =
        lanes.try_emplace({sort, lane}, pid + lanes.size() + 1);
    if (is_new) {
      Name("thread_name", pid, tid->second,
           absl::StrCat(sort, " ", counts[sort]++));
    }
    record.update(
        {{"ph", "X"},
         {"pid", pid},
         {"tid", tid->second},
         {"ts", static_cast<double>(period.start_ns - origin_ns_) / 1e3},
         {"dur", static_cast<double>(period.length_ns()) / 1e3}});
    records_.push_back(std::move(record));
  }

  std::string Text() const { return Dump({{"traceEvents", records_}}); }

 private:
  struct Process {
    std::map<std::pair<std::string, int64_t>, int> lanes;
    std::map<std::string, int> counts;  // Of the lanes of each sort.
  };

  void Name(const char* what, int pid, int tid, const std::string& text) {
    records_.push_back({{"ph", "M"},
                        {"name", what},
                        {"pid", pid},
                        {"tid", tid},
                        {"args", {{"name", text}}}});
  }

  const int64_t origin_ns_;
  std::map<int, Process> processes_;
  Json records_ = Json::array();
};

}  // namespace

std::string ToPerfetto(const Trace& trace) {
  int64_t origin_ns = trace.step ? trace.step->start_ns : INT64_MAX;
  for (const Timeline& timeline : trace.processes) {
    if (!timeline.operations.empty()) {
      origin_ns = std::min(origin_ns, timeline.operations[0].start_ns);
    }
    if (!timeline.calls.empty()) {
      origin_ns = std::min(origin_ns, timeline.calls[0].start_ns);
    }
  }

  PerfettoWriter writer(origin_ns);
  for (int process = 0; const Timeline& timeline : trace.processes) {
    for (const DeviceOperation& operation : timeline.operations) {
      writer.Add(process, "stream", operation.stream, operation,
                 {{"name", timeline.names[operation.name]},
                  {"cat", NameOf(operation.kind)},
                  {"args",
                   {{"stream", operation.stream},
                    {"correlation", operation.correlation},
                    {"bytes", operation.bytes},
                    {"pageable", operation.pageable},
                    {"share of card", operation.share}}}});
    }
    for (const HostCall& call : timeline.calls) {
      writer.Add(process, "thread", call.thread, call,
                 {{"name", timeline.names[call.name]},
                  {"cat", "cuda_runtime"},
                  {"args", {{"correlation", call.correlation}}}});
    }
    if (trace.step && !timeline.calls.empty()) {
      writer.Add(process, "clock", 0, *trace.step,
                 {{"name", "step"}, {"cat", "user_annotation"}});
    }
    ++process;
  }
  return writer.Text();
}

}  // namespace streamlab
