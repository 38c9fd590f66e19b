#include "python/prefetcher/handoff.h"

#include <cstdint>
#include <memory>
#include <random>
#include <span>
#include <utility>
#include <vector>

#include "common/prefetch/engine.h"
#include "common/prefetch/test_link.h"
#include "common/testing/support.h"

namespace streamlab::prefetch {
namespace {

void Mix(std::span<uint8_t> bytes, int64_t item) {
  for (uint8_t& byte : bytes) byte = int64_t{3} * byte + item;
}

class HandoffTest : public testing::Test {
 protected:
  // Random stretches of `memory_`, which often overlap. `expected_` gets the
  // results of the first `done`.
  void Start(uint32_t seed, int count, int done) {
    std::mt19937 random(seed);
    std::vector<Prefetcher::Item> items;
    for (int i = 0; i < count; ++i) {
      const size_t size = 1 + random() % 6000;
      const size_t start = random() % (memory_.size() - size);
      items.push_back(
          Prefetcher::InPlace(std::span(memory_).subspan(start, size)));
      items.back().element_bytes = 0;
      if (i >= done) continue;
      Mix(std::span(expected_).subspan(start, size), engine_.submitted() + i);
    }
    handoff_.Start([this, items] { return RunItems(engine_, items); });
  }

  void WorkOn(int pieces) {
    while (pieces > 0 && !handoff_.is_over()) {
      if (const auto piece = handoff_.Next(/*timeout_ms=*/0)) {
        Mix({static_cast<uint8_t*>(piece->data),
             static_cast<size_t>(piece->bytes)},
            piece->item);
        --pieces;
      }
    }
  }

  std::vector<uint8_t> memory_ = std::vector<uint8_t>(40'000);
  std::vector<uint8_t> expected_ = memory_;
  const Limits limits_ =
      Limits::For({.device_bytes = 1 << 15, .pinned_bytes = 1 << 13}).value();
  Handoff handoff_;
  Engine engine_{limits_, 2, std::make_unique<InstantLink>(limits_),
                 [this](const Prefetcher::Piece& piece, CUstream_st*) {
                   return handoff_.Offer(piece);
                 }};
};

TEST_F(HandoffTest, OverlappingItemsGiveWhatOneByOneWouldRunAfterRun) {
  for (uint32_t seed = 0; seed < 10; ++seed) {
    const int count = 4 * static_cast<int>(seed);
    Start(seed, count, count);
    WorkOn(count + 1);
    ASSERT_OK(handoff_.Finish());
    ASSERT_TRUE(memory_ == expected_) << seed;
  }
}

TEST_F(HandoffTest, StoppingWithinAPieceFinishesOnlyTheEarlierOnes) {
  Start(/*seed=*/1, /*count=*/30, /*done=*/11);
  WorkOn(12);
  EXPECT_THAT(handoff_.Finish(), FailsWith("the caller stopped"));
  EXPECT_TRUE(memory_ == expected_);
}

TEST_F(HandoffTest, StoppingBeforeAnyPieceWritesNothing) {
  Start(/*seed=*/2, /*count=*/30, /*done=*/0);
  EXPECT_THAT(handoff_.Finish(), FailsWith("the first 0 of"));
  EXPECT_TRUE(memory_ == expected_);
}

TEST(StagingThreadsBesidePython, LeaveAQuarterOfTheCoresAndAtLeastTwo) {
  for (const auto& [cores, threads] :
       {std::pair(1, 1), {4, 2}, {8, 6}, {16, 12}, {128, 16}}) {
    EXPECT_EQ(StagingThreadsBesidePython(cores), threads) << cores;
  }
}

}  // namespace
}  // namespace streamlab::prefetch
