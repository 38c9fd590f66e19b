// The brute-force oracle is a naive model that the checker is tested against.
// It shares no code with the checker: it searches a graph for paths, and
// compares ranges row by row.

#ifndef STREAMLAB_COMMON_TESTING_BRUTE_FORCE_H_
#define STREAMLAB_COMMON_TESTING_BRUTE_FORCE_H_

#include <vector>

#include "common/schedule/check/step.h"
#include "common/schedule/schedule.h"
#include "gtest/gtest.h"

namespace streamlab {

// Succeeds if the checker finds exactly the problems and the number of
// unordered pairs that the oracle does. The oracle reads the schedule itself,
// so this tests the lowering too.
testing::AssertionResult CheckerAgreesWithBruteForce(const Schedule& schedule);

// Succeeds if the step checker finds exactly the faults that the oracle does,
// at the same steps and bytes.
testing::AssertionResult CheckerAgreesWithBruteForce(
    const std::vector<check::Step>& steps);

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_TESTING_BRUTE_FORCE_H_
