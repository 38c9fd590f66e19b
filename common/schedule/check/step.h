// A step is one entry in the list that the checker reads. The list tells what
// host threads and streams do to memory, in the order in which it was issued.
// A Schedule and a plan are both lowered to it.
//
// Threads, streams, events and buffers are each numbered from 0. The numbers
// index arrays, so a long list should use those of dead events and freed
// buffers again.

#ifndef STREAMLAB_COMMON_SCHEDULE_CHECK_STEP_H_
#define STREAMLAB_COMMON_SCHEDULE_CHECK_STEP_H_

#include <vector>

#include "common/schedule/range.h"

namespace streamlab::check {

inline constexpr int kNoStream = -1;

// An access is one use of some bytes. Two accesses conflict if they share a
// byte, unless both are reads or both are atomic.
struct Access {
  enum class Mode { kRead, kWrite, kAtomic };

  Range bytes;  // It is counted in bytes, and is not empty.
  Mode mode = Mode::kRead;
};

// A step runs in a lane, which is its stream or, if it has none, its thread.
// Only three rules order steps:
//
// - A lane runs its steps in the order of the list. That holds for a stream
//   even if several threads issue to it.
// - A step on a stream follows all that its thread had run when it issued it.
// - A wait follows the latest record of its event, if there is one.
//
// So a thread waits for a stream, or for another thread, by waiting for an
// event that was recorded there.
struct Step {
  enum class Kind {
    kWork,    // It makes its `accesses`.
    kRecord,  // It records `event`.
    kWait,    // It waits for `event`.
    // It takes `buffer` from the lane's pool. Whatever work comes before this
    // step may still be using that memory, as under a caching allocator.
    kAllocate,
    // It gives `buffer` back to the lane's pool, so the lane's next work may
    // overwrite it.
    kFree,
  };

  Kind kind = Kind::kWork;
  // Faults name the step by this number. Steps that share one are repeats of
  // each other, as in a loop.
  int id = 0;
  int thread = 0;
  int stream = kNoStream;
  int event = -1;
  int buffer = -1;
  // Work must come before any conflicting work of a higher rank. A list that
  // reorders a serial program gives each step its place in that program.
  int rank = 0;
  std::vector<Access> accesses;
};

}  // namespace streamlab::check

#endif  // STREAMLAB_COMMON_SCHEDULE_CHECK_STEP_H_
