#include "common/timeline/occupancy.h"

#include <algorithm>
#include <cstdint>

namespace streamlab {
namespace {

constexpr int64_t kWarpThreads = 32;

int64_t RoundUp(int64_t value, int64_t unit) {
  return (value + unit - 1) / unit * unit;
}

}  // namespace

SmLimits LimitsOfCapability(int major, int minor) {
  const auto limits = [&](int threads, int shared_kib, int blocks) {
    return SmLimits{.threads = threads,
                    .shared_bytes = shared_kib << 10,
                    .blocks = blocks,
                    .reserved_shared_bytes = major >= 8 ? 1024 : 0};
  };
  if (major == 7 && minor == 5) return limits(1024, 64, 16);
  if (major <= 7) return limits(2048, major == 6 && minor == 0 ? 64 : 96, 32);
  if (major == 8 && minor == 0) return limits(2048, 164, 32);
  if (major == 8) {
    return limits(1536, minor == 7 ? 164 : 100, minor == 9 ? 24 : 16);
  }
  if (major >= 11) return limits(1536, 100, 24);
  return {};
}

float ShareOfCard(const LaunchShape& shape, const SmLimits& card) {
  if (shape.blocks <= 0 || shape.block_threads <= 0) return 0;
  const int64_t threads = RoundUp(shape.block_threads, kWarpThreads);
  // Each quarter of an SM has its own registers, and gives them to whole warps
  // in eights for each thread.
  const int64_t warp_registers =
      kWarpThreads * RoundUp(std::max<int64_t>(1, shape.thread_registers), 8);
  const int64_t register_threads =
      card.registers / 4 / warp_registers * 4 * kWarpThreads;
  const int64_t shared_bytes = RoundUp(
      std::max<int64_t>(1, shape.shared_bytes + card.reserved_shared_bytes),
      128);
  const int64_t sm_blocks =
      std::min({int64_t{card.blocks}, card.threads / threads,
                register_threads / threads, card.shared_bytes / shared_bytes});
  // The kernel ran, so an SM holds at least one block.
  const int64_t room =
      std::max<int64_t>(1, sm_blocks) * std::max(1, card.sm_count);
  return static_cast<float>(std::min(shape.blocks, room)) /
         static_cast<float>(room);
}

}  // namespace streamlab
