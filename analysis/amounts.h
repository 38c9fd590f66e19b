// Sizes and times as people type them.

#ifndef STREAMLAB_ANALYSIS_AMOUNTS_H_
#define STREAMLAB_ANALYSIS_AMOUNTS_H_

#include <string_view>

#include "absl/status/statusor.h"

namespace streamlab::analysis {

// "400MB", "1.5 GiB", "4e8", "1,000,000". kB, MB, GB and TB, or k, M, G and T,
// are powers of 1000, and KiB and so on of 1024, in any letter case. At most
// 1000 TB.
absl::StatusOr<double> ParseBytes(std::string_view typed);

// "5ms", "250 us", "1.5 s". All but 0 need a unit. At most a day.
absl::StatusOr<double> ParseMilliseconds(std::string_view typed);

}  // namespace streamlab::analysis

#endif  // STREAMLAB_ANALYSIS_AMOUNTS_H_
