// HappensBefore answers questions about the order that CUDA guarantees among a
// schedule's copies and launches.

#ifndef STREAMLAB_COMMON_SCHEDULE_HAPPENS_BEFORE_H_
#define STREAMLAB_COMMON_SCHEDULE_HAPPENS_BEFORE_H_

#include <cstdint>
#include <vector>

#include "common/schedule/check/clocks.h"
#include "common/schedule/schedule.h"

namespace streamlab {

// This keeps the checker's clock at each operation. Operations are named by
// their index in the schedule.
//
// It credits only stream order and explicit waits. A pageable copy may happen
// to block the host, but a schedule may not lean on that.
class HappensBefore {
 public:
  explicit HappensBefore(const Schedule& schedule);

  // Returns whether `earlier` ends before `later` starts.
  bool Ordered(int earlier, int later) const {
    return earlier != later && Counts(operations_[later].clock, earlier);
  }

  // Returns whether `operation` has ended once the host is through its last
  // wait.
  bool Joined(int operation) const { return Counts(host_, operation); }

  // Returns how many pairs of copies and launches are free to overlap.
  int64_t unordered_pairs() const { return unordered_pairs_; }

 private:
  struct Position {
    int lane = 0;
    check::Clock clock;  // It is empty unless the operation is work.
  };

  bool Counts(const check::Clock& clock, int operation) const {
    const auto& [lane, own] = operations_[operation];
    return check::CountOf(clock, lane) >= own[lane];
  }

  std::vector<Position> operations_;
  check::Clock host_;
  int64_t unordered_pairs_ = 0;
};

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_SCHEDULE_HAPPENS_BEFORE_H_
