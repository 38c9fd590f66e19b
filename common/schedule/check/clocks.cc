#include "common/schedule/check/clocks.h"

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <vector>

#include "absl/log/check.h"
#include "common/schedule/check/step.h"

namespace streamlab::check {
namespace {

void Merge(const Clock& from, Clock& into) {
  if (into.size() < from.size()) into.resize(from.size());
  for (size_t i = 0; i < from.size(); ++i) into[i] = std::max(into[i], from[i]);
}

}  // namespace

int Clocks::Advance(const Step& step) {
  const int thread = LaneOf(thread_lanes_, step.thread);
  const int lane =
      step.stream == kNoStream ? thread : LaneOf(stream_lanes_, step.stream);
  Clock& clock = lanes_[lane];
  if (lane != thread) Merge(lanes_[thread], clock);
  if (step.kind == Step::Kind::kWork) {
    if (std::ssize(clock) <= lane) clock.resize(lane + 1);
    ++clock[lane];
  } else if (step.kind == Step::Kind::kRecord ||
             step.kind == Step::Kind::kWait) {
    CHECK_GE(step.event, 0) << "step " << step.id << " has no event";
    if (std::ssize(events_) <= step.event) events_.resize(step.event + 1);
    if (step.kind == Step::Kind::kRecord) {
      events_[step.event] = clock;
    } else {
      Merge(events_[step.event], clock);
    }
  }
  return lane;
}

int Clocks::LaneOf(std::vector<int>& numbers, int index) {
  CHECK_GE(index, 0) << "threads and streams are numbered from 0";
  if (std::ssize(numbers) <= index) numbers.resize(index + 1, -1);
  if (numbers[index] < 0) {
    numbers[index] = static_cast<int>(lanes_.size());
    lanes_.emplace_back();
  }
  return numbers[index];
}

}  // namespace streamlab::check
