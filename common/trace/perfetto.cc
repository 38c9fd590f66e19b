#include "common/trace/perfetto.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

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
           Json event) {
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
    event.update(
        {{"ph", "X"},
         {"pid", pid},
         {"tid", tid->second},
         {"ts", static_cast<double>(period.start_ns - origin_ns_) / 1e3},
         {"dur", static_cast<double>(period.length_ns()) / 1e3}});
    events_.push_back(std::move(event));
  }

  std::string Text() const { return Dump({{"traceEvents", events_}}); }

 private:
  struct Process {
    std::map<std::pair<std::string, int64_t>, int> lanes;
    std::map<std::string, int> counts;  // Of the lanes of each sort.
  };

  void Name(const char* what, int pid, int tid, const std::string& text) {
    events_.push_back({{"ph", "M"},
                       {"name", what},
                       {"pid", pid},
                       {"tid", tid},
                       {"args", {{"name", text}}}});
  }

  const int64_t origin_ns_;
  std::map<int, Process> processes_;
  Json events_ = Json::array();
};

}  // namespace

std::string ToPerfetto(const Trace& trace) {
  std::vector<Activity> activities = trace.activities;
  std::ranges::stable_sort(activities, {}, &Activity::start_ns);
  int64_t origin_ns = trace.step ? trace.step->start_ns : INT64_MAX;
  if (!activities.empty()) {
    origin_ns = std::min(origin_ns, activities[0].start_ns);
  }
  for (const TracedCall& call : trace.calls) {
    origin_ns = std::min(origin_ns, call.start_ns);
  }

  PerfettoWriter writer(origin_ns);
  for (const Activity& activity : activities) {
    writer.Add(activity.process, "stream", activity.stream,
               {activity.start_ns, activity.end_ns},
               {{"name", activity.name},
                {"cat", activity.kind},
                {"args",
                 {{"stream", activity.stream},
                  {"correlation", activity.correlation},
                  {"bytes", activity.bytes},
                  {"pageable", activity.pageable},
                  {"share of card", activity.share}}}});
  }
  std::set<int> processes;
  for (const TracedCall& call : trace.calls) {
    processes.insert(call.process);
    writer.Add(call.process, "thread", call.thread,
               {call.start_ns, call.end_ns},
               {{"name", call.name},
                {"cat", "cuda_runtime"},
                {"args", {{"correlation", call.correlation}}}});
  }
  if (trace.step) {
    for (const int process : processes) {
      writer.Add(process, "clock", 0, *trace.step,
                 {{"name", "step"}, {"cat", "user_annotation"}});
    }
  }
  return writer.Text();
}

}  // namespace streamlab
