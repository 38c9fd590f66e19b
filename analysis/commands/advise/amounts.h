// Sizes, times and rates as people type them.

#ifndef STREAMLAB_ANALYSIS_COMMANDS_ADVISE_AMOUNTS_H_
#define STREAMLAB_ANALYSIS_COMMANDS_ADVISE_AMOUNTS_H_

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"
#include "common/timeline/simulator.h"

namespace streamlab::analysis {

// "400MB", "1.5 GiB", "4e8", "1,000,000". kB, MB, GB and TB, or k, M, G and T,
// are powers of 1000, and KiB and so on of 1024, in any letter case. At most
// 1000 TB.
absl::StatusOr<double> ParseBytes(std::string_view typed);

// "5ms", "250 us", "1.5 s". All but 0 need a unit. At most a day.
absl::StatusOr<double> ParseMilliseconds(std::string_view typed);

// "64" or "1,024", from 1 to `most`.
absl::StatusOr<int64_t> ParseCount(std::string_view typed, int64_t most);

// "16", "16 GB/s", "500MB/s" or "25,24,20". One rate stands for all three.
absl::StatusOr<BusRates> ParseBusRates(std::string_view typed);

}  // namespace streamlab::analysis

#endif  // STREAMLAB_ANALYSIS_COMMANDS_ADVISE_AMOUNTS_H_
