// Shows that a numerical check can fail.

#ifndef STREAMLAB_COMMON_TESTING_PLANTED_FAULTS_H_
#define STREAMLAB_COMMON_TESTING_PLANTED_FAULTS_H_

#include <cstdint>
#include <string>

#include "common/schedule/schedule.h"
#include "gtest/gtest.h"

namespace streamlab {

// Evaluates `schedule` with the last of `parts` equal parts of an input set to
// zero, which is what a kernel that dropped those terms would compute. Succeeds
// if some output is then beyond its tolerance.
testing::AssertionResult NoticesZeros(const Schedule& schedule,
                                      const std::string& input,
                                      int64_t parts = 1);

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_TESTING_PLANTED_FAULTS_H_
