#include "experiments/stream_overlap/lib/scenario.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/log/check.h"

namespace streamlab {
namespace {

int64_t BlocksBefore(const Scenario& scenario, size_t index) {
  int64_t blocks = 0;
  for (size_t i = 0; i < index; ++i) blocks += scenario[i].shape.blocks;
  return blocks;
}

}  // namespace

Schedule ScheduleOf(const Scenario& scenario, int first_urgent) {
  constexpr int64_t kStamp = BlockStamp::kFloats;
  const int64_t total = BlocksBefore(scenario, scenario.size());
  Schedule s;
  const Range output = s.Output("blocks", Space::kDevice, total);
  const Range stamps = s.Scratch("stamps", Space::kDevice, total * kStamp);
  std::vector<StreamId> streams;
  for (int i = 0;
       i <= std::ranges::max(scenario, {}, &TimedLaunch::stream).stream; ++i) {
    streams.push_back(
        s.AddStream(i < first_urgent ? Priority::kOrdinary : Priority::kHigh));
  }
  for (size_t i = 0; i < scenario.size(); ++i) {
    const auto& [kernel, shape, stream, at_ms] = scenario[i];
    const int64_t first = BlocksBefore(scenario, i);
    if (i > 0) s.Pause(at_ms - scenario[i - 1].at_ms);
    s.Launch(streams[stream],
             StampedSpin(shape, output.Slice(first, shape.blocks),
                         stamps.Slice(first * kStamp, shape.blocks * kStamp)));
  }
  for (const StreamId stream : streams) s.HostWait(stream);
  return s;
}

void LaunchFromScenario(const Scenario& scenario, size_t index,
                        const NamedBuffers& buffers, cudaStream_t stream) {
  const int64_t first = BlocksBefore(scenario, index);
  LaunchSpin(scenario[index].shape, buffers.at("blocks") + first,
             reinterpret_cast<BlockStamp*>(buffers.at("stamps")) + first,
             stream);
}

std::vector<Block> ReadBlocks(const Scenario& scenario,
                              absl::Span<const float> stamps) {
  std::vector<BlockStamp> read(BlocksBefore(scenario, scenario.size()));
  CHECK_EQ(stamps.size(), read.size() * BlockStamp::kFloats);
  std::memcpy(read.data(), stamps.data(), stamps.size() * sizeof(float));
  const uint32_t origin =
      std::ranges::min(read, {}, [&](const BlockStamp& stamp) {
        return ElapsedNs(read[0].start_ns, stamp.start_ns);
      }).start_ns;
  std::vector<Block> blocks;
  for (const TimedLaunch& launch : scenario) {
    for (int i = 0; i < launch.shape.blocks; ++i) {
      const BlockStamp& stamp = read[blocks.size()];
      blocks.push_back({static_cast<int>(stamp.sm), launch.kernel,
                        ElapsedNs(origin, stamp.start_ns) / 1e3,
                        ElapsedNs(origin, stamp.end_ns) / 1e3});
    }
  }
  return blocks;
}

std::vector<Block> BlocksOf(std::vector<Block> blocks,
                            std::string_view kernel) {
  std::erase_if(blocks,
                [&](const Block& block) { return block.kernel != kernel; });
  return blocks;
}

std::vector<Block> OnAFewSms(std::vector<Block> blocks, size_t sms) {
  std::set<int> chosen;
  std::set<std::string> shown;
  const auto choose = [&](int sm) {
    chosen.insert(sm);
    for (const Block& block : blocks) {
      if (block.sm == sm) shown.insert(block.kernel);
    }
  };
  for (const Block& block : BlocksOf(blocks, blocks.back().kernel)) {
    if (chosen.size() < sms) choose(block.sm);
  }
  for (const Block& block : blocks) {
    if (!shown.contains(block.kernel)) choose(block.sm);
  }
  std::erase_if(blocks,
                [&](const Block& block) { return !chosen.contains(block.sm); });
  return blocks;
}

}  // namespace streamlab
