#ifndef STREAMLAB_COMMON_DIAGNOSIS_BUS_H_
#define STREAMLAB_COMMON_DIAGNOSIS_BUS_H_

#include <cstdint>
#include <optional>

#include "common/timeline/simulator.h"
#include "common/timeline/timeline.h"

namespace streamlab::diagnosis {

struct BusEstimate {
  enum class Source : uint8_t {
    kGiven,
    kTrace,
    kTraceOneWay,  // The trace has no pinned copies in both directions at once.
    kAssumed,
  };

  Source source = Source::kAssumed;
  BusRates likely;
  BusRates slowest;  // These differ from it in what had to be assumed.
  BusRates fastest;
};

// The rates of pinned copies: those given, or the trace's own, or an
// assumption.
BusEstimate EstimateBus(const Timeline& timeline,
                        const std::optional<BusRates>& given);

}  // namespace streamlab::diagnosis

#endif  // STREAMLAB_COMMON_DIAGNOSIS_BUS_H_
