#include "common/presentation/overload.h"

#include <algorithm>
#include <functional>
#include <random>
#include <vector>

#include "common/testing/support.h"

namespace streamlab {
namespace {

// Ten samples of one queue, whose requests arrive at random, one a millisecond.
// `service_ms` is given the numbers of the sample and of the request.
Case Queued(const std::function<double(int, int)>& service_ms,
            int requests = 100, double margin_ms = 8) {
  std::mt19937_64 engine(1);
  Case result = {.samples_ms = std::vector<double>(10, 1)};
  double late = 0;
  for (int sample = 0; sample < 10; ++sample) {
    std::vector<double> arrivals_ms(requests);
    for (double& at_ms : arrivals_ms) {
      at_ms = requests * static_cast<double>(engine() >> 11) * 0x1p-53;
    }
    std::ranges::sort(arrivals_ms);
    double end_ms = 0;
    for (int i = 0; i < requests; ++i) {
      end_ms = std::max(end_ms, arrivals_ms[i]) + service_ms(sample, i);
      result.latencies_ms.push_back(end_ms - arrivals_ms[i]);
      late += end_ms > requests + margin_ms ? 1 : 0;
    }
  }
  result.metrics["late_fraction"] = late / (10 * requests);
  return result;
}

auto Steady(double ms) {
  return [ms](int, int) { return ms; };
}

TEST(Overload, IsAQueueThatIsServedMoreSlowlyThanItFills) {
  EXPECT_FALSE(IsOverloaded(Queued(Steady(0.2))));
  EXPECT_FALSE(IsOverloaded(Queued(Steady(0.8))));
  const Case barely = Queued(Steady(1.06));
  EXPECT_LT(*barely.Metric("late_fraction"), 0.1);
  EXPECT_TRUE(IsOverloaded(barely));
  EXPECT_TRUE(IsOverloaded(Queued(Steady(1.2), 100, /*margin_ms=*/1000)));
  EXPECT_TRUE(IsOverloaded(Queued(Steady(3))));
}

TEST(Overload, IsAQueueThatWaitsForTheBackgroundToStop) {
  EXPECT_TRUE(
      IsOverloaded(Queued([](int, int i) { return i == 0 ? 110 : 0.1; })));
  EXPECT_TRUE(IsOverloaded(Queued(
      [](int sample, int i) { return sample < 4 && i == 40 ? 70 : 0.1; })));
}

TEST(Overload, IsNotARequestThatIsSometimesLate) {
  for (const Case& result :
       {Queued([](int sample, int i) {
          return sample == 3 && i == 80 ? 40 : 0.2;
        }),
        Queued(Steady(0.7), 100, /*margin_ms=*/0),
        Queued([](int, int i) { return i == 7 ? 9 : 0.2; }, 8, 0)}) {
    EXPECT_GT(*result.Metric("late_fraction"), 0);
    EXPECT_FALSE(IsOverloaded(result));
  }
}

TEST(Overload, NeedsATimetable) {
  Case result = Queued(Steady(3));
  result.metrics.clear();
  EXPECT_FALSE(IsOverloaded(result));
}

}  // namespace
}  // namespace streamlab
