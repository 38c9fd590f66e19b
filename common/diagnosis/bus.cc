#include "common/diagnosis/bus.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "common/diagnosis/history/history.h"
#include "common/results/statistics.h"
#include "common/timeline/periods.h"

namespace streamlab::diagnosis {
namespace {

// A smaller copy is mostly latency.
constexpr int64_t kSteadyCopyBytes = 1 << 20;

// What PCIe 3.0, 4.0 and 5.0 deliver over 16 lanes.
constexpr double kSlowestRate = 12;
constexpr double kLikelyRate = 25;
constexpr double kFastestRate = 55;

// With both directions busy, each keeps from half of its rate to all of it.
BusRates WithBoth(double up, double down, double share) {
  return {up, down, share * std::min(up, down)};
}
constexpr double kLikelyShare = 0.75;

}  // namespace

BusEstimate EstimateBus(const Timeline& timeline,
                        const std::optional<BusRates>& given) {
  using enum BusEstimate::Source;
  if (given) return {kGiven, *given, *given, *given};
  const auto side_of = [](const DeviceOperation& copy) {
    return copy.kind == DeviceOperation::Kind::kUpload ? 0 : 1;
  };
  std::array<PeriodSet, 2> busy;
  for (const DeviceOperation& copy : timeline.operations) {
    if (IsBulkCopy(copy)) busy[side_of(copy)].Add(copy);
  }
  std::array<std::vector<double>, 2> alone;
  std::vector<double> shared;
  for (const DeviceOperation& copy : timeline.operations) {
    if (!copy.uses_bus() || copy.pageable || copy.bytes < kSteadyCopyBytes ||
        copy.length_ns() == 0) {
      continue;
    }
    const double rate =
        static_cast<double>(copy.bytes) / static_cast<double>(copy.length_ns());
    const int64_t shared_ns = busy[1 - side_of(copy)].Within(copy);
    if (shared_ns * 10 <= copy.length_ns()) {
      alone[side_of(copy)].push_back(rate);
    }
    if (shared_ns * 10 >= copy.length_ns() * 9) shared.push_back(rate);
  }
  if (alone[0].empty()) alone[0] = alone[1].empty() ? shared : alone[1];
  if (alone[1].empty()) alone[1] = alone[0];
  if (alone[0].empty()) {
    // The bus is no slower than a pageable copy that crossed it.
    double least = 0;
    for (const DeviceOperation& copy : timeline.operations) {
      if (copy.uses_bus() && copy.bytes >= kSteadyCopyBytes &&
          copy.length_ns() > 0) {
        least = std::max(least, static_cast<double>(copy.bytes) /
                                    static_cast<double>(copy.length_ns()));
      }
    }
    const auto rates = [&](double rate, double share) {
      return WithBoth(std::max(rate, least), std::max(rate, least), share);
    };
    return {kAssumed, rates(kLikelyRate, kLikelyShare),
            rates(kSlowestRate, 0.5), rates(kFastestRate, 1)};
  }
  const double up = Median(alone[0]);
  const double down = Median(alone[1]);
  if (shared.empty()) {
    return {kTraceOneWay, WithBoth(up, down, kLikelyShare),
            WithBoth(up, down, 0.5), WithBoth(up, down, 1)};
  }
  const BusRates rates = {up, down, Median(shared)};
  return {kTrace, rates, rates, rates};
}

}  // namespace streamlab::diagnosis
