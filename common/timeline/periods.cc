#include "common/timeline/periods.h"

#include <algorithm>
#include <cstdint>
#include <vector>

namespace streamlab {

void PeriodSet::Add(Period period) {
  if (period.length_ns() <= 0) return;
  if (pieces_.empty()) {
    pieces_.push_back({period, 0});
  } else if (Piece& last = pieces_.back();
             period.start_ns <= last.period.end_ns) {
    last.period.end_ns = std::max(last.period.end_ns, period.end_ns);
  } else {
    pieces_.push_back({period, last.earlier_ns + last.period.length_ns()});
  }
}

int64_t PeriodSet::Within(Period window) const {
  if (window.length_ns() <= 0) return 0;
  return Before(window.end_ns) - Before(window.start_ns);
}

int64_t PeriodSet::Before(int64_t time_ns) const {
  const auto next = std::ranges::partition_point(
      pieces_,
      [&](const Piece& piece) { return piece.period.start_ns < time_ns; });
  if (next == pieces_.begin()) return 0;
  const auto& [last, earlier_ns] = *(next - 1);
  return earlier_ns + std::min(time_ns, last.end_ns) - last.start_ns;
}

PeriodSet UnionOf(std::vector<Period> periods) {
  std::ranges::sort(periods, {}, &Period::start_ns);
  PeriodSet set;
  for (const Period& period : periods) set.Add(period);
  return set;
}

}  // namespace streamlab
