// Vector clocks follow the order among steps. Each host thread and each stream
// has a clock of its own.

#ifndef STREAMLAB_COMMON_SCHEDULE_CHECK_CLOCKS_H_
#define STREAMLAB_COMMON_SCHEDULE_CHECK_CLOCKS_H_

#include <cstddef>
#include <vector>

#include "common/schedule/check/step.h"

namespace streamlab::check {

// A clock counts, for each lane, the steps of work that come before some point.
// The count of a lane beyond its end is 0.
using Clock = std::vector<int>;

inline int CountOf(const Clock& clock, size_t lane) {
  return lane < clock.size() ? clock[lane] : 0;
}

// Clocks holds the clock of every lane and event, as a list is read.
class Clocks {
 public:
  // Takes the list's next step, and returns the number of its lane. If the step
  // is work, then the lane's clock now counts it.
  int Advance(const Step& step);

  const Clock& of_lane(int lane) const { return lanes_[lane]; }

 private:
  // Returns the lane of a thread or a stream, which is added on first sight.
  int LaneOf(std::vector<int>& numbers, int index);

  std::vector<int> thread_lanes_;
  std::vector<int> stream_lanes_;
  std::vector<Clock> lanes_;
  std::vector<Clock> events_;
};

}  // namespace streamlab::check

#endif  // STREAMLAB_COMMON_SCHEDULE_CHECK_CLOCKS_H_
