#include "experiments/conv_branches/lib/network_schedules.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/base/status_macros.h"
#include "common/plan/parallelize.h"
#include "experiments/conv_branches/lib/peer_job.h"
#include "kernels/cudnn.h"

namespace streamlab {
namespace {

using Groups = std::vector<std::vector<size_t>>;

// Beyond this, streams only share the card's connections.
constexpr size_t kMaxStreams = 16;

class Builder {
 public:
  // `handle_of` is for a schedule whose layers will move to other streams. It
  // gives those, by the buffer of each layer's output.
  Builder(const Network& network, const Groups& groups, size_t stream_count,
          std::map<int, size_t> handle_of = {})
      : network_(network),
        type_(StorageOf(network.branches[0].layers[0].precision)),
        streams_(s_.AddStreams(static_cast<int64_t>(stream_count))),
        handles_(kMaxStreams),
        handle_of_(std::move(handle_of)) {
    std::optional<Range> shared;
    for (const Network::Branch& branch : network.branches) {
      const auto input = [&](const std::string& name) {
        return s_.Input(name, Space::kDevice, branch.layers[0].in.count(),
                        {.type = type_});
      };
      if (!branch.has_own_input && !shared) shared = input("input");
      branches_.push_back(
          {.last = branch.has_own_input
                       ? input(absl::StrCat("input", branches_.size() + 1))
                       : *shared});
    }
    for (const std::vector<size_t>& group : groups) {
      int64_t channel = 0;
      for (const size_t b : group) {
        branches_[b].leader = group[0];
        branches_[b].first_channel = channel;
        channel += network.branches[b].layers[0].out_channels;
      }
    }
  }

  void NextLayer(size_t b) {
    const size_t lane = b % streams_.size();
    const Range from = branches_[b].last;
    const bool is_first = branches_[b].done == 0;
    const Layer& layer = network_.branches[b].layers[branches_[b].done];
    const std::string name = Name(b);
    const Range to = Advance(b);
    const Cudnn& handle =
        handles_[handle_of_.empty() ? lane : handle_of_.at(to.buffer)];
    layer_of_[to.buffer] = layer;
    if (!layer.is_conv()) {
      return s_.Launch(streams_[lane], handle.Pool(layer, from, to));
    }
    const auto [weights, bias] =
        is_first ? Parameters(layer, name,
                              absl::StrCat(branches_[b].leader + 1, ".1"),
                              branches_[b].first_channel)
                 : Parameters(layer, name, name, 0);
    s_.Launch(streams_[lane], handle.Conv(layer, from, weights, bias, to));
  }

  // The first layers of `group`, as one conv on the first stream.
  void MergedLayers(const std::vector<size_t>& group) {
    const std::string name = Name(group[0]);
    Layer layer = network_.branches[group[0]].layers[0];
    const Range input = branches_[group[0]].last;
    layer.out_channels = 0;
    std::vector<Range> outputs;
    for (const size_t b : group) {
      layer.out_channels += network_.branches[b].layers[0].out_channels;
      outputs.push_back(Advance(b));
    }
    const auto [weights, bias] = Parameters(layer, name + ".merged", name, 0);
    const Range whole =
        s_.Scratch("merged" + name, Space::kDevice, layer.out().count(), type_);
    s_.Launch(streams_[0], handles_[0].MergedConv(layer, input, weights, bias,
                                                  whole, outputs));
  }

  // What is issued next waits for all that has been.
  void Barrier() {
    std::vector<EventId> ends(streams_.size());
    std::ranges::transform(streams_, ends.begin(),
                           [&](StreamId stream) { return s_.Record(stream); });
    for (size_t waiter = 0; waiter < streams_.size(); ++waiter) {
      for (size_t i = 0; i < ends.size(); ++i) {
        if (i != waiter) s_.Wait(streams_[waiter], ends[i]);
      }
    }
  }

  // Issues the remaining layers, to the branches in turn, so that every stream
  // has work early.
  Schedule Finish() {
    for (bool any = true; std::exchange(any, false);) {
      for (size_t b = 0; b < branches_.size(); ++b) {
        if (branches_[b].done == network_.branches[b].layers.size()) continue;
        NextLayer(b);
        any = true;
      }
    }
    for (const StreamId stream : streams_) s_.HostWait(stream);
    return std::move(s_);
  }

  const Layer& LayerOf(const Kernel& kernel) const {
    return layer_of_.at(kernel.writes[0].buffer);
  }

 private:
  struct Progress {
    size_t done = 0;  // Layers.
    Range last;       // Their result.
    // The first layer's weights are those of a merged conv from this channel.
    size_t leader = 0;
    int64_t first_channel = 0;
  };

  // Of the branch's next layer, as "2.1".
  std::string Name(size_t b) const {
    return absl::StrCat(b + 1, ".", branches_[b].done + 1);
  }

  // Adds the output of the branch's next layer.
  Range Advance(size_t b) {
    const std::string name = "output" + Name(b);
    const absl::Span<const Layer> layers(network_.branches[b].layers.data(),
                                         ++branches_[b].done);
    return branches_[b].last =
               s_.Output(name, Space::kDevice, layers.back().out().count(),
                         ToleranceAfter(layers));
  }

  // The weights keep the size of the values from layer to layer (He et al.).
  // No bias is near 0, so that the check notices one that is left out.
  std::pair<Range, Range> Parameters(const Layer& layer,
                                     const std::string& name,
                                     const std::string& series,
                                     int64_t first_channel) {
    const float reach = std::sqrt((layer.relu ? 6.0f : 3.0f) /
                                  static_cast<float>(layer.taps()));
    return {s_.Input("weights" + name, Space::kDevice, layer.weight_count(),
                     {-reach, reach, first_channel * layer.taps(), type_,
                      "weights" + series}),
            layer.bias
                ? s_.Input("bias" + name, Space::kDevice, layer.out_channels,
                           {0.25f, 0.5f, first_channel, type_, "bias" + series})
                : Range()};
  }

  const Network& network_;
  const ElementType type_;
  Schedule s_;
  const std::vector<StreamId> streams_;
  const std::vector<Cudnn> handles_;
  const std::map<int, size_t> handle_of_;
  std::map<int, Layer> layer_of_;  // By the buffer of its output.
  std::vector<Progress> branches_;
};

size_t StreamsFor(const Network& network) {
  return std::min(network.branches.size(), kMaxStreams);
}

Schedule OnStreams(const Network& network, const Groups& groups,
                   size_t streams) {
  return Builder(network, groups, streams).Finish();
}

Schedule Merged(const Network& network, const Groups& groups) {
  Builder builder(network, groups, 1);
  for (const std::vector<size_t>& group : groups) {
    if (group.size() > 1) builder.MergedLayers(group);
  }
  return builder.Finish();
}

Schedule Staged(const Network& network, const Groups& groups,
                const Groups& stages) {
  Builder builder(network, groups, StreamsFor(network));
  for (const std::vector<size_t>& stage : stages) {
    if (&stage != &stages.front()) builder.Barrier();
    for (const size_t b : stage) builder.NextLayer(b);
  }
  return builder.Finish();
}

// An estimate from the shapes, so that the plan is the same with no GPU, and
// can be checked there. Only the ratios between layers matter much.
KernelCost EstimateCost(const Layer& layer, int sm_count) {
  static constexpr double kLaunchMs = 0.004;
  static constexpr double kOutputsPerSm = 128 * 128;  // A usual tile.
  static constexpr double kProductsPerSmMs = 2e8;
  const auto outputs = static_cast<double>(layer.out().count());
  const double sms = std::clamp<double>(outputs / kOutputsPerSm, 1, sm_count);
  const double busy_ms =
      outputs * static_cast<double>(layer.taps()) / (sms * kProductsPerSmMs);
  return {.ms = kLaunchMs + busy_ms,
          .share = sms / sm_count * busy_ms / (kLaunchMs + busy_ms)};
}

// A layer needs the handle of the stream that it gets, so the plan is made
// twice.
Schedule Planned(const Network& network, const Groups& groups, int sm_count) {
  const auto plan = [&](const std::map<int, size_t>& handle_of) {
    Builder builder(network, groups, 1, handle_of);
    return Parallelize(
               builder.Finish(),
               [&](const Kernel& kernel) {
                 return EstimateCost(builder.LayerOf(kernel), sm_count);
               },
               kMaxStreams)
        .value();
  };
  const Schedule first = plan({});
  std::map<int, size_t> handle_of;
  for (const Operation& op : first.operations()) {
    if (op.is_work()) {
      handle_of[op.work.writes[0].buffer] = static_cast<size_t>(op.stream);
    }
  }
  return plan(handle_of);
}

Network AtSizeOf(const Point& point, const Network& network) {
  return point.small() ? network.Shrunk() : network;
}

absl::Status CanRunAll(const Network& network) {
  for (const Network::Branch& branch : network.branches) {
    for (const Layer& layer : branch.layers) RETURN_IF_ERROR(CanRun(layer));
  }
  return absl::OkStatus();
}

}  // namespace

void AddNetworkVariants(Point& point, const Network& network) {
  const Groups groups = network.MergeGroups();
  const Network sized = AtSizeOf(point, network);
  const size_t streams = StreamsFor(network);
  const auto can_run = std::bind_front(CanRunAll, network);
  point.Add("serial", OnStreams, sized, groups, 1).Needs(can_run);
  point.Add("streams", OnStreams, sized, groups, streams).Needs(can_run);
  point.Add("serial_graph", OnStreams, sized, groups, 1)
      .AsGraph()
      .Needs(can_run);
  point.Add("branch_graph", OnStreams, sized, groups, streams)
      .AsGraph()
      .Needs(can_run);
  point.Add("planned", Planned, sized, groups, point.card().sm_count)
      .AsGraph()
      .Needs(can_run);
  if (groups.size() < network.branches.size()) {
    point.Add("merged", Merged, sized, groups).Needs(can_run);
    point.Add("merged_graph", Merged, sized, groups).AsGraph().Needs(can_run);
  }
  point.AddPeer("torch_serial");
  point.AddPeer("torch_graph");
  point.SetPeerJob(ToPeerJob(network));
  point.Describe(network.Describe());
}

void AddStagedVariant(Point& point, const std::string& name,
                      const Network& network, const Groups& stages) {
  point
      .Add(name, Staged, AtSizeOf(point, network), network.MergeGroups(),
           stages)
      .Needs(std::bind_front(CanRunAll, network));
}

}  // namespace streamlab
