// How each traced operation shared the card, by the simulator's rules.

#ifndef STREAMLAB_COMMON_DIAGNOSIS_HISTORY_CONTENTION_H_
#define STREAMLAB_COMMON_DIAGNOSIS_HISTORY_CONTENTION_H_

#include <cstdint>
#include <vector>

#include "common/timeline/simulator.h"
#include "common/timeline/timeline.h"

namespace streamlab::diagnosis {

// An operation that starts this soon after another ends may have waited for it.
inline constexpr int64_t kHandoverNs = 15'000;

struct Contention {
  float alone_ns = 0;  // Its length, had nothing slowed it.
  float idle_ns = 0;   // How long the card had been idle when it started.
  // The operation of another stream that had just ended, or kNoIndex.
  int32_t preceded_by = kNoIndex;
  // Until that one ended, there was no room or no free engine for it.
  bool crowded = false;
};

// One for each of the timeline's operations.
std::vector<Contention> FindContention(const Timeline& timeline,
                                       const BusRates& bus);

}  // namespace streamlab::diagnosis

#endif  // STREAMLAB_COMMON_DIAGNOSIS_HISTORY_CONTENTION_H_
