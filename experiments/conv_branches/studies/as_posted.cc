// Q4 as it was asked: the branches on six streams, a concatenation, and a copy
// of the result to the host, all inside the clock. Where does the time go?

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <functional>
#include <vector>

#include "common/harness/study.h"
#include "experiments/conv_branches/lib/dilated_branches.h"

namespace streamlab {
namespace {

constexpr int kBranches = 6;

// One iteration. Tiny kernels stamp the card's clock between its phases.
class Program {
 public:
  // The stamps of the branches come after these.
  enum Stamp { kStart, kInputReady, kJoined, kConcatenated, kOnHost, kStamps };

  Program(const BranchConvShape& shape, Space host)
      : tensors_(s_, shape, host),
        x_(s_.Scratch("x", Space::kDevice, shape.input_count())),
        joined_(s_.Scratch("joined", Space::kDevice, shape.output_count())),
        marks_(s_.Scratch("marks", Space::kDevice, kStamps + kBranches)),
        stamps_(s_.Scratch("stamps", Space::kDevice,
                           marks_.count * BlockStamp::kFloats)),
        main_(s_.AddStream()) {
    Mark(main_, kStart);
    // The input is made on the main stream, as by the layer before.
    s_.Copy(main_, tensors_.input, x_);
    Mark(main_, kInputReady);
  }

  // With no `streams`, the branches run on the main stream.
  Schedule Branches(int stream_count, bool ordered) && {
    const Range parts = s_.Scratch("parts", Space::kDevice, joined_.count);
    const std::vector<StreamId> streams = s_.AddStreams(stream_count);
    const EventId input_ready = s_.Record(main_);
    for (int b = 0; b < kBranches; ++b) {
      const StreamId stream =
          streams.empty() ? main_ : streams[b % stream_count];
      if (ordered) s_.Wait(stream, input_ready);  // The fork.
      s_.Launch(stream, tensors_.Branch(b, x_, parts));
      Mark(stream, kStamps + b);
    }
    for (const StreamId stream : streams) {
      if (ordered) s_.Wait(main_, s_.Record(stream));  // The join.
    }
    Mark(main_, kJoined);
    s_.Copy(main_, parts, joined_);
    Download();
    for (const StreamId stream : streams) s_.HostWait(stream);
    return s_;
  }

  Schedule InOneKernel() && {
    s_.Launch(main_, BranchConv(tensors_.shape, x_, tensors_.weights,
                                tensors_.bias, joined_));
    Mark(main_, kStamps, kBranches);
    Mark(main_, kJoined);
    Download();
    return s_;
  }

 private:
  void Mark(StreamId stream, int64_t first, int count = 1) {
    s_.Launch(stream,
              StampedSpin({.blocks = count}, marks_.Slice(first, count),
                          stamps_.Slice(first * BlockStamp::kFloats,
                                        int64_t{count} * BlockStamp::kFloats)));
  }

  void Download() {
    Mark(main_, kConcatenated);
    s_.Copy(main_, joined_, tensors_.output);
    Mark(main_, kOnHost);
    s_.HostWait(main_);
  }

  Schedule s_;
  BranchTensors tensors_;
  Range x_, joined_, marks_, stamps_;
  StreamId main_;
};

Schedule Branches(const BranchConvShape& shape, int streams, bool ordered) {
  return Program(shape, Space::kPageable).Branches(streams, ordered);
}

Schedule FusedAndPinned(const BranchConvShape& shape) {
  return Program(shape, Space::kPinned).InOneKernel();
}

// Convs that don't wait for the input begin at the start.
Observation Phases(Program::Stamp convs_begin, absl::Span<const float> buffer) {
  BlockStamp stamps[Program::kStamps + kBranches];
  std::memcpy(stamps, buffer.data(), sizeof(stamps));
  const auto between = [&](int from, int to) {
    return ElapsedNs(stamps[from].start_ns, stamps[to].start_ns) / 1e6;
  };
  double convs_ms = 0;
  for (int b = 0; b < kBranches; ++b) {
    convs_ms = std::max(convs_ms, between(convs_begin, Program::kStamps + b));
  }
  const double copy_ms = between(Program::kConcatenated, Program::kOnHost);
  return {.metrics = {{"convs_ms", convs_ms},
                      {"concatenation_ms",
                       between(Program::kJoined, Program::kConcatenated)},
                      {"copy_to_host_ms", copy_ms},
                      {"copy_to_host_fraction",
                       copy_ms / between(Program::kStart, Program::kOnHost)}}};
}

void Define(Point& point) {
  const BranchConvShape shape =
      DilatedShape(point, point.Int("batch"), 200, kBranches);
  const auto phases = std::bind_front(Phases, Program::kInputReady);
  point.SetReference(Fused, shape);
  point.Add("serial", Branches, shape, 0, true).WithProbe("stamps", phases);
  point.Add("posted", Branches, shape, kBranches, false)
      .AsDemonstration()
      .WithProbe("stamps", std::bind_front(Phases, Program::kStart));
  point.Add("corrected", Branches, shape, kBranches, true)
      .WithProbe("stamps", phases);
  point.Add("fused_pinned", FusedAndPinned, shape).WithProbe("stamps", phases);
}

STREAMLAB_STUDY({
    .name = "as_posted",
    .baseline = "serial",
    .axes = {{.name = "batch",
              .max = 1'000'000,
              .smoke = {1},
              .quick = {100},
              .paper = {1000}}},
    .define = Define,
});

}  // namespace
}  // namespace streamlab
