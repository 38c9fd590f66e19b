#ifndef STREAMLAB_COMMON_HARNESS_SELECT_SWEEP_H_
#define STREAMLAB_COMMON_HARNESS_SELECT_SWEEP_H_

#include <cstddef>
#include <vector>

#include "absl/status/statusor.h"
#include "common/harness/protocol/options.h"
#include "common/harness/study.h"
#include "common/results/records.h"

namespace streamlab {

// The most points that one study may have in one run.
inline constexpr size_t kMaxPoints = 250'000;

// Returns the points of `study` in the preset, with the axes that the user
// typed.
absl::StatusOr<std::vector<Params>> PointsOf(const Study& study,
                                             const Options& options);

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_HARNESS_SELECT_SWEEP_H_
