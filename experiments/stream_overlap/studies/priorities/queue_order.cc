#include "experiments/stream_overlap/studies/priorities/queue_order.h"

#include <algorithm>
#include <cstdint>
#include <vector>

namespace streamlab {

TimedLaunch Scaled(const Card& card, const char* kernel, int blocks,
                   int threads, double seconds, int stream, double at_s) {
  constexpr double kMsPerSecond = 2;
  return {.kernel = kernel,
          .shape = {.blocks = std::max(1, blocks * card.sm_count / 2),
                    .block_threads = threads * card.sm_threads / 2048,
                    .nanoseconds =
                        static_cast<int64_t>(seconds * kMsPerSecond * 1e6)},
          .stream = stream,
          .at_ms = at_s * kMsPerSecond};
}

Observation HeldBack(const Scenario& scenario, const std::string& waiter,
                     const std::string& other, double Block::* moment,
                     absl::Span<const float> stamps) {
  const std::vector<Block> blocks = ReadBlocks(scenario, stamps);
  const double last_us =
      std::ranges::max(BlocksOf(blocks, other), {}, moment).*moment;
  const std::vector<Block> waiting = BlocksOf(blocks, waiter);
  const auto late = std::ranges::count_if(
      waiting, [&](const Block& block) { return block.start_us >= last_us; });
  return {.metrics = {{"held_back_fraction",
                       static_cast<double>(late) /
                           static_cast<double>(waiting.size())}},
          .blocks = OnAFewSms(blocks, 2)};
}

}  // namespace streamlab
