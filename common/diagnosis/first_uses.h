// Finds the host's time that an operator or a run of calls takes only when it
// is first used, as it loads a library, compiles or searches for an algorithm.
// docs/diagnose.md gives the rules.

#ifndef STREAMLAB_COMMON_DIAGNOSIS_FIRST_USES_H_
#define STREAMLAB_COMMON_DIAGNOSIS_FIRST_USES_H_

#include <cstdint>
#include <vector>

#include "common/diagnosis/history/history.h"
#include "common/timeline/periods.h"
#include "common/timeline/timeline.h"

namespace streamlab::diagnosis {

// A warm launch takes microseconds, and the profiler's first one a millisecond
// or two. Allocating or freeing a large buffer can take tens of milliseconds.
inline constexpr int64_t kShortStallNs = 1'000'000;
inline constexpr int64_t kLongStallNs = 10'000'000;
inline constexpr int64_t kVeryLongStallNs = 100'000'000;

// Two stalls are alike if one is at most this many times the other.
inline constexpr int64_t kAlikeFactor = 4;

// A period that a thread would not spend again.
struct FirstUse : Period {
  int32_t thread = 0;  // It is numbered as the actions' threads are.
  // The thread timed candidates, so what it issued meanwhile is cold too.
  bool searches = false;
  // It shows a cold start by itself. The others count only beside one.
  bool certain = false;
};

// Returns the first uses in order of their starts. They may overlap. `loads`
// has the periods in which something is known to have been loaded or set up.
std::vector<FirstUse> FindFirstUses(const Timeline& timeline,
                                    const History& history,
                                    std::vector<Period> loads);

}  // namespace streamlab::diagnosis

#endif  // STREAMLAB_COMMON_DIAGNOSIS_FIRST_USES_H_
