// Does writing work as a Schedule cost time? This is copy_compute's depth_first
// again, as ordinary CUDA. It is also the example of a plain CUDA variant.

#include <cuda_runtime_api.h>

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "common/cuda/owners.h"
#include "common/harness/study.h"
#include "experiments/stream_overlap/lib/round_trip.h"

namespace streamlab {
namespace {

// The set-up is not timed. The function that it returns is.
PlainJob PlainDepthFirst(const RoundTrip& job, const NamedBuffers& buffers) {
  std::vector<Stream> streams(job.chunks);
  std::ranges::generate(streams, MakeStream);
  return [job, streams = std::move(streams), input = buffers.at("input"),
          device = buffers.at("device"),
          output = buffers.at("output")](PlainRun&) {
    // Chunks start at multiples of four floats, for the kernel's wide loads.
    const auto start_of = [&](int64_t chunk) {
      return chunk == job.chunks ? job.count
                                 : job.count / 4 * chunk / job.chunks * 4;
    };
    for (int64_t chunk = 0; chunk < job.chunks; ++chunk) {
      cudaStream_t stream = streams[chunk].get();
      const int64_t start = start_of(chunk);
      const int64_t count = start_of(chunk + 1) - start;
      const size_t bytes = count * sizeof(float);
      CUDA_CHECK(cudaMemcpyAsync(device + start, input + start, bytes,
                                 cudaMemcpyHostToDevice, stream));
      LaunchElementwise(job.step, job.repeats, device + start, device + start,
                        count, stream);
      CUDA_CHECK(cudaMemcpyAsync(output + start, device + start, bytes,
                                 cudaMemcpyDeviceToHost, stream));
    }
    for (const Stream& stream : streams) {
      CUDA_CHECK(cudaStreamSynchronize(stream.get()));
    }
  };
}

void Define(Point& point) {
  const RoundTrip job = {
      .count = point.small() ? 1003 : 64 * kFloatsPerMib,
      .chunks = point.Int("chunks"),
      .step = point.exact() ? Step::kScramble : Step::kChainRound,
      .repeats = 160};
  point.SetReference(Serial, job);
  point.AddPlain("plain_cuda", PlainDepthFirst, job);
  point.Add("executor", DepthFirst, job);
}

STREAMLAB_STUDY({
    .name = "executor_overhead",
    .baseline = "plain_cuda",
    .axes = {{.name = "chunks",
              .max = 1024,
              .smoke = {8},
              .quick = {64},
              .paper = {1, 4, 16, 64}}},
    .define = Define,
    .verify_exactly = true,
});

}  // namespace
}  // namespace streamlab
