#include "experiments/conv_branches/lib/stream_gain.h"

#include <string>
#include <utility>

#include "common/results/statistics.h"

namespace streamlab {

void AddStreamGains(const Outcome& outcome) {
  for (const std::string library : {"", "cudnn_"}) {
    for (const auto& [several, one] : {std::pair("streams", "serial"),
                                       {"branch_graph", "serial_graph"},
                                       {"planned", "serial_graph"}}) {
      Case* branched = outcome.Find(library + several);
      const Case* twin = outcome.Find(library + one);
      if (branched == nullptr || twin == nullptr) continue;
      branched->metrics["stream_gain"] =
          Median(twin->samples_ms) / Median(branched->samples_ms);
    }
  }
}

}  // namespace streamlab
