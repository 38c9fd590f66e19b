#include "experiments/conv_branches/lib/dilated_branches.h"

#include <algorithm>
#include <cstdint>
#include <vector>

#include "kernels/cudnn.h"

namespace streamlab {
namespace {

Range Part(Range whole, int64_t index, int64_t parts) {
  return whole.Slice(whole.count / parts * index, whole.count / parts);
}

// `make(tensors, i, stream)` gives launch i of `launches`.
template <typename Make>
Schedule RoundRobin(const BranchConvShape& shape, int launches,
                    int64_t stream_count, Make make) {
  Schedule s;
  const BranchTensors tensors(s, shape);
  const std::vector<StreamId> streams =
      s.AddStreams(std::min<int64_t>(stream_count, launches));
  for (int i = 0; i < launches; ++i) {
    s.Launch(streams[i % stream_count], make(tensors, i, i % stream_count));
  }
  for (const StreamId stream : streams) s.HostWait(stream);
  return s;
}

Schedule BareTraffic(const BranchConvShape& shape, int launches,
                     int stream_count, FanOutSettings settings) {
  return RoundRobin(shape, launches, stream_count,
                    [&](const BranchTensors& t, int i, int64_t) {
                      return FanOut(settings, t.input,
                                    Part(t.output, i, launches));
                    });
}

}  // namespace

BranchConvShape DilatedShape(const Point& point, int64_t batch, int64_t side,
                             int64_t branches) {
  BranchConvShape shape = {
      .batch = point.small() ? 3 : batch,
      .height = point.small() ? 35 : static_cast<int>(side),
      .width = point.small() ? 41 : static_cast<int>(side),
      .branches = static_cast<int>(branches)};
  for (int b = 0; b < branches; ++b) shape.dilations[b] = 1 << b % 6;
  return shape;
}

BranchTensors::BranchTensors(Schedule& s, const BranchConvShape& shape,
                             Space output_space)
    : shape(shape),
      input(s.Input("input", Space::kDevice, shape.input_count())),
      weights(s.Input("weights", Space::kDevice, shape.weight_count())),
      bias(s.Input("bias", Space::kDevice, shape.bias_count())),
      output(s.Output("output", output_space, shape.output_count(),
                      {.tolerance = RandomSumTolerance(shape.taps() + 1)})) {}

Kernel BranchTensors::Branch(int index, Range from, Range to) const {
  BranchConvShape one = shape;
  one.branches = 1;
  one.dilations[0] = shape.dilations[index];
  return BranchConv(one, from, Part(weights, index, shape.branches),
                    Part(bias, index, shape.branches),
                    Part(to, index, shape.branches));
}

Schedule Branched(const BranchConvShape& shape, int64_t stream_count) {
  return RoundRobin(shape, shape.branches, stream_count,
                    [](const BranchTensors& t, int i, int64_t) {
                      return t.Branch(i, t.input, t.output);
                    });
}

Schedule BranchedOnCudnn(const BranchConvShape& shape, int64_t stream_count) {
  const std::vector<Cudnn> handles(stream_count);
  return RoundRobin(
      shape, shape.branches, stream_count,
      [&](const BranchTensors& t, int i, int64_t stream) {
        const int64_t dilation = shape.dilations[i];
        const Layer layer = {.in = {shape.batch, 1, shape.height, shape.width},
                             .kernel = {3, 3},
                             .padding = {dilation, dilation},
                             .dilation = {dilation, dilation}};
        return handles[stream].Conv(
            layer, t.input, Part(t.weights, i, shape.branches),
            t.bias.Slice(i, 1), Part(t.output, i, shape.branches));
      });
}

Schedule Fused(const BranchConvShape& shape) {
  return RoundRobin(shape, 1, 1, [&](const BranchTensors& t, int, int64_t) {
    return BranchConv(shape, t.input, t.weights, t.bias, t.output);
  });
}

const Floor& AddBranchFloor(Point& point, const BranchConvShape& shape,
                            int launches) {
  Floor& floor =
      point.AddFloor(Floor::Resource::kMemory, (launches + shape.branches) *
                                                   shape.input_count() *
                                                   int64_t{sizeof(float)});
  floor.flops = 2.0 * shape.taps() * static_cast<double>(shape.output_count());
  for (const FanOutSettings settings : kAllFanOutSettings) {
    floor.Try(BareTraffic, shape, launches, 1, settings);
    if (launches == 1) continue;
    floor.Try(BareTraffic, shape, launches, 1, settings).AsGraph();
    floor.Try(BareTraffic, shape, launches, launches, settings).AsGraph();
  }
  return floor;
}

}  // namespace streamlab
