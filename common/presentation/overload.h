// A case is overloaded if its requests arrived faster than they were served.
// Its latencies then grow with the length of the run, so they are never shown.

#ifndef STREAMLAB_COMMON_PRESENTATION_OVERLOAD_H_
#define STREAMLAB_COMMON_PRESENTATION_OVERLOAD_H_

#include <string_view>

#include "common/results/records.h"

namespace streamlab {

// Stands in place of each number that would rest on such a case.
inline constexpr char kOverloaded[] = "overloaded";

inline constexpr char kOverloadMeaning[] =
    "its queue of requests never drained, so its latencies would only measure "
    "the run's length";

// Decides from the stored latencies and late_fraction. docs/analysis.md gives
// the rule. A case with no timetable is never overloaded.
bool IsOverloaded(const Case& result);

// Whether a metric of a case is void because that case is overloaded, or
// because its baseline is.
bool IsVoidedByOverload(std::string_view metric, bool own, bool of_baseline);

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_PRESENTATION_OVERLOAD_H_
