#include "experiments/stream_overlap/lib/spin_streams.h"

#include <cstdint>
#include <vector>

namespace streamlab {

Schedule OnStreams(const SpinStreams& job, IssueOrder order) {
  const int64_t kernels = job.streams * job.per_stream;
  const int64_t blocks = job.kernel.blocks;
  Schedule s;
  const Range output = s.Output("blocks", Space::kDevice, kernels * blocks);
  const std::vector<StreamId> streams = s.AddStreams(job.streams);
  for (int64_t i = 0; i < kernels; ++i) {
    s.Launch(streams[order == IssueOrder::kDepthFirst ? i / job.per_stream
                                                      : i % job.streams],
             Spin(job.kernel, output.Slice(i * blocks, blocks)));
  }
  for (const StreamId stream : streams) s.HostWait(stream);
  return s;
}

Schedule OnOneStream(const SpinStreams& job) {
  return OnStreams({job.kernel, 1, job.streams * job.per_stream},
                   IssueOrder::kDepthFirst);
}

}  // namespace streamlab
