// Named spin kernels that are released at set times, and whose blocks stamp
// where and when they ran.

#ifndef STREAMLAB_EXPERIMENTS_STREAM_OVERLAP_LIB_SCENARIO_H_
#define STREAMLAB_EXPERIMENTS_STREAM_OVERLAP_LIB_SCENARIO_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/types/span.h"
#include "common/harness/point.h"
#include "common/results/records.h"
#include "common/schedule/schedule.h"
#include "kernels/kernels.h"

namespace streamlab {

struct TimedLaunch {
  std::string kernel;
  SpinShape shape;
  int stream = 0;
  double at_ms = 0;  // From the first, and in rising order.
};

using Scenario = std::vector<TimedLaunch>;

// It has the buffers "blocks" and "stamps". Streams from number `first_urgent`
// on have high priority.
Schedule ScheduleOf(const Scenario& scenario, int first_urgent);
inline constexpr int kNoneUrgent = INT32_MAX;

// For plain CUDA: launches one of the kernels into those same buffers.
void LaunchFromScenario(const Scenario& scenario, size_t index,
                        const NamedBuffers& buffers, cudaStream_t stream);

// Every block, from the buffer "stamps".
std::vector<Block> ReadBlocks(const Scenario& scenario,
                              absl::Span<const float> stamps);

std::vector<Block> BlocksOf(std::vector<Block> blocks, std::string_view kernel);

// The blocks of as few SMs as show every kernel, and of more that ran the last
// kernel, up to `sms` in all.
std::vector<Block> OnAFewSms(std::vector<Block> blocks, size_t sms);

}  // namespace streamlab

#endif  // STREAMLAB_EXPERIMENTS_STREAM_OVERLAP_LIB_SCENARIO_H_
