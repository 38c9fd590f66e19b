#ifndef STREAMLAB_COMMON_SCHEDULE_STRETCHES_H_
#define STREAMLAB_COMMON_SCHEDULE_STRETCHES_H_

#include <cstdint>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "common/schedule/schedule.h"

namespace streamlab {

// Stretches stands for each of a schedule's ranges by a few consecutive ones,
// which overlap and cover each other exactly as the whole ranges do.
//
// A buffer is cut into periods, of a length that all its pitches divide.
// Periods that follow each other, and in which no range starts or ends, are all
// touched alike. Only the first of them is kept, so rows cost nothing.
class Stretches {
 public:
  explicit Stretches(const Schedule& schedule);

  // Returns the stretches in rising order, and none is empty. `range` is that
  // of an operation, or a whole buffer.
  absl::InlinedVector<Range, 1> Of(const Range& range) const;

 private:
  struct Periods {
    int64_t length = 0;         // It is 0 if no range is strided.
    std::vector<int64_t> kept;  // These are period numbers, in rising order.
  };

  std::vector<Periods> buffers_;
};

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_SCHEDULE_STRETCHES_H_
