// The checker proves that a schedule is sound, or lists its problems.

#ifndef STREAMLAB_COMMON_SCHEDULE_CHECKER_H_
#define STREAMLAB_COMMON_SCHEDULE_CHECKER_H_

#include <compare>
#include <string>
#include <vector>

#include "common/schedule/schedule.h"

namespace streamlab {

// A problem is one thing that is wrong with a schedule.
struct Problem {
  enum class Kind {
    kRace,             // Unordered operations share memory, and one changes it.
                       // Two atomic accesses are no race.
    kUnwrittenRead,    // No write of some element is ordered before its read.
    kUnjoined,         // The clock could stop while the operation still runs.
    kUnwrittenOutput,  // Nothing writes some element of an output.
  };

  Kind kind = Kind::kRace;
  int operation = -1;  // An unwritten output has none.
  int other = -1;      // This is the earlier operation of a race.
  Range range;  // These are the first elements affected. kUnjoined has none.
};

// Proves a schedule free of the problems above, for every timing that CUDA
// allows, or lists the first `limit` of them. It touches no data, so the size
// of the buffers costs nothing.
std::vector<Problem> Check(const Schedule& schedule, int limit = 100);

// Returns one line, with the source line of each operation involved.
std::string Describe(const Schedule& schedule, const Problem& problem);

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_SCHEDULE_CHECKER_H_
