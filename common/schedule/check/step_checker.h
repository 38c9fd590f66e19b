// The step checker finds the races and the faults of lifetime in a list of
// steps, for every timing that the list allows. It is the only code that looks
// for conflicts, whether in a Schedule or in a plan.

#ifndef STREAMLAB_COMMON_SCHEDULE_CHECK_STEP_CHECKER_H_
#define STREAMLAB_COMMON_SCHEDULE_CHECK_STEP_CHECKER_H_

#include <cstdint>
#include <vector>

#include "common/schedule/check/clocks.h"
#include "common/schedule/check/history.h"
#include "common/schedule/check/step.h"

namespace streamlab::check {

// A fault is something wrong with the step that was just added.
struct Fault {
  enum class Kind {
    kRace,         // It conflicts with `other`, and nothing orders the two.
    kReordered,    // It follows `other`, which conflicts and has a higher rank.
    kUnallocated,  // It uses or frees a buffer that is not allocated.
    kUsedEarly,    // It doesn't follow all work before the allocation `other`.
    kFreedEarly,   // It frees a buffer that `other` may still be using.
  };

  Kind kind = Kind::kRace;
  int buffer = -1;
  int access = -1;  // An index into the step's accesses, if it is work.
  int other = -1;   // The id of an earlier step.
  // If `other` is work, these are how it uses the bytes in question, and the
  // first of them.
  Access::Mode other_mode = Access::Mode::kRead;
  int64_t byte = 0;
};

// A StepChecker takes a list one step at a time, and keeps no step. It holds
// the clocks, and the distinct accesses to each buffer until that is freed.
class StepChecker {
 public:
  // Returns the faults of the list's next step. A conflict gives one fault for
  // each pair of accesses. A step must not allocate a buffer that is allocated.
  std::vector<Fault> Add(const Step& step);

 private:
  // These are one lane's accesses of one mode and pitch.
  struct Uses {
    int lane = 0;
    Access::Mode mode = Access::Mode::kRead;
    History history;
  };

  struct Allocation {
    bool is_live = false;
    // These are the id and the clock of the step that made it.
    int id = 0;
    Clock clock;
    std::vector<Uses> uses;
  };

  Allocation& AllocationOf(int buffer);
  void Use(const Step& step, int lane, int index, std::vector<Fault>& faults);
  void Free(int buffer, const Clock& clock, std::vector<Fault>& faults);

  Clocks clocks_;
  std::vector<Allocation> allocations_;  // They are indexed by buffer.
};

}  // namespace streamlab::check

#endif  // STREAMLAB_COMMON_SCHEDULE_CHECK_STEP_CHECKER_H_
