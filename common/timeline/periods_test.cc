#include "common/timeline/periods.h"

#include <algorithm>
#include <random>
#include <vector>

#include "gtest/gtest.h"

namespace streamlab {
namespace {

TEST(PeriodSetTest, CoversWhatABitmapCovers) {
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    PeriodSet set;
    std::vector<int> covered(200);
    for (int start = 0; start < 150; start += static_cast<int>(random() % 12)) {
      const int length = static_cast<int>(random() % 10);
      set.Add({start, start + length});
      std::fill_n(covered.begin() + start, length, 1);
    }
    const int from = static_cast<int>(random() % 100);
    const int to = from + static_cast<int>(random() % 100);
    EXPECT_EQ(set.Within({from, to}),
              std::count(covered.begin() + from, covered.begin() + to, 1));
  }
}

}  // namespace
}  // namespace streamlab
