#ifndef STREAMLAB_COMMON_TIMELINE_PERIODS_H_
#define STREAMLAB_COMMON_TIMELINE_PERIODS_H_

#include <cstdint>
#include <vector>

namespace streamlab {

struct Period {
  bool operator==(const Period&) const = default;
  int64_t length_ns() const { return end_ns - start_ns; }

  int64_t start_ns = 0;
  int64_t end_ns = 0;
};

// A union of periods.
class PeriodSet {
 public:
  // No period may start before one that was added earlier.
  void Add(Period period);

  // How much of `window` the set covers.
  int64_t Within(Period window) const;

 private:
  struct Piece {
    Period period;
    int64_t earlier_ns;  // The length of all pieces before it.
  };

  int64_t Before(int64_t time_ns) const;

  std::vector<Piece> pieces_;
};

// Returns the union of periods that are in any order.
PeriodSet UnionOf(std::vector<Period> periods);

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_TIMELINE_PERIODS_H_
