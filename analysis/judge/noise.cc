#include "analysis/judge/noise.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>
#include <vector>

#include "absl/types/span.h"
#include "common/presentation/overload.h"
#include "common/results/drift.h"
#include "common/results/statistics.h"

namespace streamlab::analysis {
namespace {

// What disturbed a tenth of this run's samples may disturb all of another's.
double Spread(absl::Span<const double> samples) {
  const double spread = Percentile(samples, 0.9) / Percentile(samples, 0.1);
  return std::isfinite(spread) ? spread : 1;
}

}  // namespace

std::map<CaseId, double> NoiseByCase(const Run& run) {
  const auto drifts = DriftByStudy(run);
  std::map<CaseId, double> noise;
  for (const Case& result : run.cases) {
    if (result.status != CaseStatus::kOk || IsOverloaded(result)) continue;
    noise[result.id] =
        std::max(Spread(result.samples_ms),
                 drifts.at({result.id.experiment, result.id.study}).seen);
  }
  if (noise.empty()) return noise;
  // A short case may fall between the disturbances that most others meet.
  const auto factors = std::views::values(noise);
  const double typical = Median(std::vector(factors.begin(), factors.end()));
  for (double& factor : factors) factor = std::max(factor, typical);
  return noise;
}

}  // namespace streamlab::analysis
