#include "common/harness/measure/sampler.h"

#include <algorithm>
#include <deque>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "common/testing/support.h"

namespace streamlab {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;

// Three jobs, a to c. Each one's executions take 1000 ms, 2000 ms and so on.
class SamplerTest : public testing::Test {
 protected:
  void Take(int rounds, const Sampling& sampling) {
    std::vector<SampledJob*> pointers;
    for (const char name : {'a', 'b', 'c'}) {
      pointers.push_back(&jobs_.emplace_back(
          SampledJob{.prepare = [this, name] { order_ += name; },
                     .run =
                         [ms = 0.0]() mutable {
                           return Sample{{.total_ms = ms += 1000}};
                         }}));
    }
    std::seed_seq seed = {rounds};
    std::mt19937_64 random(seed);
    TakeSamples(pointers, rounds, sampling, random);
  }

  std::deque<SampledJob> jobs_;
  std::string order_;
};

TEST_F(SamplerTest, EachRoundHasEveryJobOnceInAnOrderOfItsOwn) {
  Take(60, {});
  ASSERT_EQ(order_.size(), 180);
  std::set<std::string> orders;
  for (size_t i = 0; i < order_.size(); i += 3) {
    EXPECT_TRUE(
        std::ranges::is_permutation(order_.substr(i, 3), std::string("abc")));
    orders.insert(order_.substr(i, 3));
  }
  EXPECT_EQ(orders.size(), 6);
}

TEST_F(SamplerTest, TheFlagsSetTheCountAndTheOrder) {
  Take(60, {.samples = 2, .executions = 3, .interleaved = false});
  EXPECT_EQ(order_, "aabbcc");
  EXPECT_THAT(jobs_[0].samples_ms, ElementsAre(2000, 5000));
  EXPECT_THAT(jobs_[0].executions, Each(3));
}

TEST(SampleCount, IsAtLeastTenForAPaperHoweverSlowTheRound) {
  EXPECT_EQ(SampleCount(Preset::kPaper, 60e3), 10);
}

TEST_F(SamplerTest, ASampleLastsForTheLeastTime) {
  Take(2, {.least_ms = 5500});
  EXPECT_THAT(jobs_[0].executions, ElementsAre(3, 2));
  EXPECT_THAT(jobs_[0].samples_ms, ElementsAre(2000, 4500));
}

}  // namespace
}  // namespace streamlab
