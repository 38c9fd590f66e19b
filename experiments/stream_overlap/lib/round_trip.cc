#include "experiments/stream_overlap/lib/round_trip.h"

#include <cstdint>
#include <vector>

#include "Eigen/Core"
#include "experiments/stream_overlap/lib/unit_length.h"

namespace streamlab {
namespace {

enum class Phase { kUpload, kCompute, kDownload };
constexpr Phase kPhases[] = {Phase::kUpload, Phase::kCompute, Phase::kDownload};

class Builder {
 public:
  explicit Builder(const RoundTrip& job)
      : job_(job),
        input_(s_.Input("input", job.host, job.count, {.low = 0})),
        device_(s_.Scratch("device", Space::kDevice, job.count)),
        output_(s_.Output("output", job.host, job.count,
                          {.tolerance = job.tolerance()})),
        streams_(s_.AddStreams(job.chunks)) {}

  // A chunk's phases share a stream, which is all the ordering that they need.
  void Issue(Phase phase, int64_t chunk) {
    const StreamId stream = streams_[chunk];
    const Range x = device_.Chunk(chunk, job_.chunks);
    if (phase == Phase::kUpload) {
      s_.Copy(stream, input_.Chunk(chunk, job_.chunks), x);
    }
    if (phase == Phase::kCompute) {
      s_.Launch(stream, job_.Compute(x, x));
    }
    if (phase == Phase::kDownload) {
      s_.Copy(stream, x, output_.Chunk(chunk, job_.chunks));
    }
  }

  Schedule Join() {
    for (const StreamId stream : streams_) s_.HostWait(stream);
    return s_;
  }

 private:
  RoundTrip job_;
  Schedule s_;
  Range input_, device_, output_;
  std::vector<StreamId> streams_;
};

}  // namespace

Kernel RoundTrip::Compute(Range input, Range output) const {
  using Array = Eigen::Map<Eigen::ArrayXf>;
  if (!sincos) return Elementwise(step, repeats, input, output);
  return {.name = "sincos",
          .reads = {input},
          .writes = {output},
          .launch =
              [=](const KernelArguments& a, cudaStream_t stream) {
                LaunchAddUnitLength(a.reads[0], a.writes[0], input.offset,
                                    input.count, stream);
              },
          .reference =
              [=](const KernelArguments& a) {
                Array(a.writes[0], input.count) =
                    Array(a.reads[0], input.count) + 1;
              }};
}

double RoundTrip::tolerance() const {
  if (sincos) return kUnitLengthTolerance;
  return step == Step::kScramble ? 0 : kChainTolerance;
}

Schedule Serial(RoundTrip job) {
  job.chunks = 1;
  return DepthFirst(job);
}

Schedule DepthFirst(const RoundTrip& job) {
  Builder builder(job);
  for (int64_t chunk = 0; chunk < job.chunks; ++chunk) {
    for (const Phase phase : kPhases) builder.Issue(phase, chunk);
  }
  return builder.Join();
}

Schedule BreadthFirst(const RoundTrip& job) {
  Builder builder(job);
  for (const Phase phase : kPhases) {
    for (int64_t chunk = 0; chunk < job.chunks; ++chunk) {
      builder.Issue(phase, chunk);
    }
  }
  return builder.Join();
}

}  // namespace streamlab
