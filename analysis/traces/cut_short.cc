#include "analysis/traces/cut_short.h"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <string>
#include <unordered_set>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "analysis/traces/call_matching.h"

namespace streamlab::analysis {
namespace {

// The time up to which the file has the calls and their operations.
int64_t RecordedUntilNs(const Timeline& timeline, bool only_card) {
  std::unordered_set<int64_t> recorded;
  for (const DeviceOperation& operation : timeline.operations) {
    recorded.insert(operation.correlation);
  }
  int64_t last_end_ns = INT64_MIN;
  int64_t launches = 0;
  std::vector<int64_t> lost_ns;  // The launches that have no operation.
  int64_t lost_earlier = 0;      // Those before the last launch that has one.
  for (const HostCall& call : timeline.calls) {
    last_end_ns = std::max(last_end_ns, call.end_ns);
    if (recorded.contains(call.correlation)) {
      ++launches;
      lost_earlier = std::ssize(lost_ns);
    } else if (SortOfCall(timeline.names[call.name]) !=
               Correlated::Sort::kOther) {
      lost_ns.push_back(call.start_ns);
    }
  }
  if (launches == 0) return timeline.Span().end_ns;
  // A whole trace lacks a few operations too. One that lacks a tenth was
  // written stream by stream.
  if (only_card && 10 * lost_earlier > launches) return lost_ns[0];
  return lost_earlier < std::ssize(lost_ns) ? lost_ns[lost_earlier]
                                            : last_end_ns;
}

// Each thread's calls reach the file in buffers of their own, so an early step
// can lack some too. PyTorch's operators come before them all and show how many
// to expect. This keeps the longest run of steps that have nearly as many
// launches for each operator as the fullest step has.
void KeepFullSteps(Timeline& timeline) {
  std::vector<Period>& steps = timeline.steps;
  if (steps.empty()) return;
  const auto count = [&](std::vector<double>& counts, int64_t time_ns) {
    const auto next =
        std::ranges::upper_bound(steps, time_ns, {}, &Period::start_ns);
    if (next != steps.begin() && time_ns < (next - 1)->end_ns) {
      ++counts[next - steps.begin() - 1];
    }
  };
  std::vector<double> fullness(steps.size());
  for (const int32_t call : FindLaunchCalls(timeline)) {
    if (call != kNoIndex) count(fullness, timeline.calls[call].start_ns);
  }
  std::vector<double> operators(steps.size(), 1);
  for (const HostRange& range : timeline.ranges) {
    if (range.kind == HostRange::Kind::kOperator) {
      count(operators, range.start_ns);
    }
  }
  std::ranges::transform(fullness, operators, fullness.begin(), std::divides());
  const double least = 0.95 * std::ranges::max(fullness);
  int64_t best_first = 0;
  int64_t best_size = 0;
  for (int64_t first = 0, index = 0; index < std::ssize(steps); ++index) {
    if (fullness[index] < least) first = index + 1;
    if (index + 1 - first > best_size) {
      best_first = first;
      best_size = index + 1 - first;
    }
  }
  steps.resize(best_first + best_size);
  steps.erase(steps.begin(), steps.begin() + best_first);
}

}  // namespace

std::string KeepRecordedPeriod(bool only_card, Timeline& timeline) {
  const int64_t until_ns = RecordedUntilNs(timeline, only_card);
  const std::vector<int32_t> launches = FindLaunchCalls(timeline);
  std::vector<DeviceOperation> kept;
  for (size_t index = 0; index < launches.size(); ++index) {
    const DeviceOperation& operation = timeline.operations[index];
    const int64_t issued_ns = launches[index] == kNoIndex
                                  ? operation.start_ns
                                  : timeline.calls[launches[index]].start_ns;
    if (issued_ns < until_ns) kept.push_back(operation);
  }
  timeline.operations = std::move(kept);
  const auto is_later = [&](const Period& period) {
    return period.start_ns >= until_ns;
  };
  std::erase_if(timeline.calls, is_later);
  std::erase_if(timeline.ranges, is_later);

  // A step's mark ends a little after its last call.
  const size_t marked = timeline.steps.size();
  std::erase_if(timeline.steps, [&](const Period& step) {
    return step.end_ns - step.length_ns() / 20 > until_ns;
  });
  KeepFullSteps(timeline);
  return absl::StrCat(
      "The file is cut short. Only the part that has both the host's and the "
      "card's records is used",
      marked == 0 ? "."
      : timeline.steps.empty()
          ? ", which is less than a step."
          : absl::StrCat(": ", timeline.steps.size(), " of its ", marked,
                         " marked steps."));
}

}  // namespace streamlab::analysis
