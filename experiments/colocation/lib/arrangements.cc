#include "experiments/colocation/lib/arrangements.h"

#include <optional>

#include "common/presentation/overload.h"

namespace streamlab {

void CompareArrangements(const Outcome& outcome) {
  Case* alone = outcome.Find("alone");
  if (alone == nullptr || !alone->Metric("p99_ms")) return;
  for (Case* result : outcome.cases) {
    const std::optional<double> p99_ms = result->Metric("p99_ms");
    if (result == alone || !p99_ms) continue;
    const double ratio = *p99_ms / alone->metrics.at("p99_ms");
    result->metrics["p99_ratio"] = ratio;
    const double fraction = result->Metric("background_fraction").value_or(0);
    if (fraction >= 0.8 && result->Metric("late_fraction") == 0 &&
        !IsOverloaded(*result) &&
        ratio <= alone->Metric("best_p99_ratio").value_or(ratio)) {
      alone->labels["best"] = result->id.variant;
      alone->metrics["best_p99_ratio"] = ratio;
      alone->metrics["best_fraction"] = fraction;
    }
  }
}

}  // namespace streamlab
