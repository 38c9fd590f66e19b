// Amert et al.'s Fig. 5. Do two kernels on the legacy default stream hold back
// a later one that would fit?

#include <algorithm>
#include <functional>
#include <utility>
#include <vector>

#include "common/base/clock.h"
#include "common/cuda/owners.h"
#include "experiments/stream_overlap/studies/priorities/queue_order.h"
#include "experiments/stream_overlap/studies/priorities/scenarios.h"

namespace streamlab {
namespace {

// The scenario's stream 1 is the legacy default stream, and the others block.
PlainJob WithNullStream(const Scenario& scenario, const NamedBuffers& buffers) {
  std::vector<Stream> streams(scenario.back().stream + 1);
  std::ranges::generate(streams, MakeBlockingStream);
  return [scenario, buffers, streams = std::move(streams)](PlainRun&) {
    for (size_t i = 0; i < scenario.size(); ++i) {
      if (i > 0) BusyWait(scenario[i].at_ms - scenario[i - 1].at_ms);
      const int stream = scenario[i].stream;
      LaunchFromScenario(
          scenario, i, buffers,
          stream == 1 ? cudaStreamLegacy : streams[stream].get());
    }
    CUDA_CHECK(cudaDeviceSynchronize());
  };
}

}  // namespace

void DefineNullStream(Point& point) {
  const auto kernel = std::bind_front(Scaled, point.card());
  const Scenario scenario = {
      kernel("K1", 6, 768, 1, 0, 0),    kernel("K2", 1, 1024, 1, 1, 0.2),
      kernel("K3", 4, 256, 1, 2, 0.4),  kernel("K4", 4, 256, 1, 2, 0.4),
      kernel("K5", 1, 1024, 1, 1, 0.6), kernel("K6", 2, 256, 1, 3, 0.8)};
  const auto probe =
      std::bind_front(HeldBack, scenario, "K6", "K5", &Block::end_us);
  point.Add("ordinary", ScheduleOf, scenario, kNoneUrgent)
      .WithProbe("stamps", probe);
  point.AddPlain("null_stream", WithNullStream, scenario)
      .WithProbe("stamps", probe);
}

}  // namespace streamlab
